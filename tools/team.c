#include "tools/team.h"
#include "tools/command.h"
#include <stdlib.h>
#include <string.h>

/* How many ranks a launcher says that it has started, or 0 if none says. */
static long launched_ranks(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    size = size ? size : getenv("PMI_SIZE");
    size = size || !getenv("PMIX_RANK") ? size : getenv("SLURM_STEP_NUM_TASKS");
    return size ? strtol(size, NULL, 10) : 0;
}

#if TAPEFLOW_MPI
#include <tapeflow/mpi.h>

nn_team team_join(void)
{
    static MPI_Comm world;
    /* Starting MPI without a launcher takes a third of a second, and a daemon. A PMIx launcher
     * always names its job, but may tell the size only to MPI. */
    if (launched_ranks() ? launched_ranks() == 1 : !getenv("PMIX_NAMESPACE"))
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
    const char *rank = getenv("PMIX_RANK");
    if (launched_ranks() > 1 || (rank && strcmp(rank, "0") != 0))
        command_fail("cannot train on several ranks: tapeflow was built without MPI");
    return (nn_team){0};
}

void team_leave(nn_team team)
{
    (void)team;
}
#endif
