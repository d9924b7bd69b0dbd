/* Trains on every rank that mpirun starts:
 *
 *   mpicc train_on_ranks.c -o train $(pkg-config --cflags --libs tapeflow)
 *   mpirun -n 2 ./train STEPS MODEL
 */
#include <stdlib.h>
#include <tapeflow/flows.h>
#include <tapeflow/mpi.h>

int main(int argc, char **argv)
{
    int support;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &support);
    MPI_Comm world = MPI_COMM_WORLD;
    flow_fit_options options = {.path = argc > 2 ? argv[2] : "moons.safetensors",
                                .team = nn_mpi_team(&world)};
    flow_recipe recipe = flow_recipe_defaults();
    recipe.steps = argc > 1 ? strtol(argv[1], NULL, 10) : FLOW_AUTO;

    ad_error error;
    flow_table *data = flow_table_read("moons", NULL, &error);
    flow_task task = {.data = data};
    flow_model *model = data ? flow_model_create(&task, &recipe, &error) : NULL;
    if (!model || !flow_model_train(model, &task, &options, &error)) {
        fprintf(stderr, "%s\n", error.message);
        MPI_Abort(world, 1);
    }
    flow_model_free(model);
    flow_table_free(data);
    return MPI_Finalize();
}
