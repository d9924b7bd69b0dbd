/* Training on several machines. The library itself does not link MPI; a program that includes this
 * header does. */
#ifndef TAPEFLOW_MPI_H
#define TAPEFLOW_MPI_H

#include <mpi.h>
#include <tapeflow/nn/trainer.h>

/* nn_team's `sum`, over the communicator that `user` points to. */
static inline bool nn_mpi_sum(void *values, int64_t count, ad_dtype dtype, void *user)
{
    const int64_t most = 1 << 30; /* MPI counts in int */
    for (int64_t done = 0; done < count; done += most)
        if (MPI_Allreduce(MPI_IN_PLACE, (char *)values + done * ad_dtype_size(dtype),
                          (int)(count - done < most ? count - done : most),
                          dtype == AD_F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                          *(MPI_Comm *)user) != MPI_SUCCESS)
            return false;
    return true;
}

/* The ranks of a communicator, which must outlive the team. MPI must have been started with
 * MPI_THREAD_FUNNELED or more. */
static inline nn_team nn_mpi_team(MPI_Comm *communicator)
{
    nn_team team = {0, 1, nn_mpi_sum, communicator};
    MPI_Comm_rank(*communicator, &team.rank);
    MPI_Comm_size(*communicator, &team.size);
    return team;
}

#endif
