#include "tools/team.h"
#include "tools/command.h"
#include <stdlib.h>
#include <string.h>

/* Starting MPI without a launcher takes a third of a second, and a daemon. */
static bool was_launched(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    size = size ? size : getenv("PMI_SIZE");
    return size ? strcmp(size, "1") != 0 : getenv("PMIX_RANK") != NULL;
}

#if TAPEFLOW_MPI
#include <tapeflow/mpi.h>

nn_team team_join(void)
{
    static MPI_Comm world;
    if (!was_launched())
        return (nn_team){0};
    int support;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &support) != MPI_SUCCESS ||
        support < MPI_THREAD_FUNNELED)
        command_fail("cannot start MPI beside threads");
    world = MPI_COMM_WORLD;
    return nn_mpi_team(&world);
}

void team_leave(nn_team team)
{
    if (team.sum)
        MPI_Finalize();
}
#else
nn_team team_join(void)
{
    if (was_launched())
        command_fail("cannot train on several ranks: tapeflow was built without MPI");
    return (nn_team){0};
}

void team_leave(nn_team team)
{
    (void)team;
}
#endif
