/* Making, training, loading and saving models. */
#include "python/core/core.h"

static int as_field(PyObject *path, void *field)
{
    ad_error error;
    const char *name = NULL;
    *(nn_field *)field = NULL;
    return path == Py_None ||
           (PyArg_Parse(path, "y", &name) &&
            ((*(nn_field *)field = nn_plugin_load(name, &error)) || raise_error(&error)));
}

static int as_task(PyObject *tuple, void *out)
{
    flow_task *task = out;
    *task = (flow_task){0};
    return PyArg_ParseTuple(tuple, "O&O&O&O&O&", as_table, &task->data, as_table, &task->source,
                            as_model, &task->teacher, as_model, &task->init, as_field,
                            &task->field);
}

/* Readies `earlier` to go on, or else makes a model. */
static PyObject *open_model(const flow_task *task, const flow_recipe *recipe, flow_strings asked,
                            PyObject *earlier)
{
    flow_model *model;
    if (!as_model(earlier, &model))
        return NULL;
    ad_error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = flow_fit_check_asked(asked, &error) &&
              (model ? flow_model_resume(model, task, recipe, &error)
                     : (model = flow_model_create(task, recipe, &error)) != NULL) &&
              flow_recipe_check_asked(flow_model_recipe(model), asked, &error);
    PyEval_RestoreThread(thread);
    if (earlier != Py_None)
        return ok ? Py_NewRef(earlier) : raise_error(&error);
    if (!ok)
        flow_model_free(model);
    return wrap_model(ok ? model : NULL, &error);
}

PyObject *core_create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_task task;
    PyObject *options, *names, *earlier, *owner;
    if (!PyArg_ParseTuple(arguments, "O&OOO", as_task, &task, &options, &names, &earlier) ||
        !(owner = PyList_New(0)))
        return NULL;
    flow_recipe recipe = flow_recipe_defaults();
    flow_strings asked = borrow_strings(owner, names);
    PyObject *model = asked.items && set_options(owner, options, flow_recipe_option, &recipe)
                          ? open_model(&task, &recipe, asked, earlier)
                          : NULL;
    Py_DECREF(owner);
    return model;
}

static bool report_step(const flow_model *model, const nn_step_report *report, void *call)
{
    (void)report;
    return long_call_report(call, flow_model_history(model)->step, flow_model_recipe(model)->steps);
}

PyObject *core_train(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    flow_task task;
    flow_fit_options options = {.progress = report_step};
    PyObject *path, *show;
    long long every;
    if (!PyArg_ParseTuple(arguments, "O&O&OLiO", as_model, &model, as_task, &task, &path, &every,
                          &options.compute.threads, &show) ||
        (path != Py_None && !PyArg_Parse(path, "y", &options.path)))
        return NULL;
    ad_error error;
    if (options.path && !nn_file_check(options.path, NULL, 0, &error))
        return raise_error(&error);
    long_call call = long_call_begin(show);
    options.checkpoint_every = every;
    options.user = &call;
    bool ok = flow_model_train(model, &task, &options, &error);
    return long_call_end(&call, ok, &error) ? PyBool_FromLong(!flow_model_learnt_nothing(model))
                                            : NULL;
}

PyObject *core_load(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *bytes;
    Py_ssize_t size;
    int is_path;
    nn_field field;
    if (!PyArg_ParseTuple(arguments, "y#pO&", &bytes, &size, &is_path, as_field, &field))
        return NULL;
    ad_error error;
    PyThreadState *thread = PyEval_SaveThread();
    flow_model *model = is_path ? flow_model_load(bytes, field, &error)
                                : flow_model_from_bytes(bytes, (size_t)size, field, &error);
    PyEval_RestoreThread(thread);
    if (!model && !field && error.kind == AD_ERROR_ARGUMENT)
        ad_fail(&error, "%s: name it in the option \"arch\"", error.message);
    return wrap_model(model, &error);
}

PyObject *core_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "O&y", as_model, &model, &path))
        return NULL;
    ad_error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = flow_model_save(model, path, &error);
    PyEval_RestoreThread(thread);
    return ok ? Py_NewRef(Py_None) : raise_error(&error);
}

PyObject *core_to_bytes(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    if (!PyArg_ParseTuple(arguments, "O&", as_model, &model))
        return NULL;
    ad_error error;
    size_t size;
    char *bytes = flow_model_to_bytes(model, &size, &error);
    PyObject *copy =
        bytes ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : raise_error(&error);
    free(bytes);
    return copy;
}

PyObject *core_annotate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    const char *text;
    if (!PyArg_ParseTuple(arguments, "O&s", as_model, &model, &text))
        return NULL;
    ad_error error;
    return flow_model_annotate(model, text, &error) ? Py_NewRef(Py_None) : raise_error(&error);
}

PyObject *core_describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    if (!PyArg_ParseTuple(arguments, "O&", as_model, &model))
        return NULL;
    PyObject *item = PyList_New(0), *recipe = PyList_New(0), *points = PyList_New(0);
    const flow_layout *layout = flow_codec_layout(flow_model_codec(model));
    for (int axis = 0; axis < layout->item.rank; axis++)
        item = append(item, PyLong_FromLongLong(layout->item.dims[axis]));
    const flow_option *option;
    for (int i = 0; (option = flow_recipe_option(i)); i++)
        recipe = append(
            recipe, Py_BuildValue("ss", option->name,
                                  flow_recipe_get(flow_model_recipe(model), option->name).text));
    const flow_history *history = flow_model_history(model);
    for (int i = 0; i < history->point_count; i++) {
        const flow_fit_point *point = &history->points[i];
        points = append(points, Py_BuildValue("Lddd", (long long)point->step, point->training_loss,
                                              point->validation_loss, point->learning_rate));
    }
    return Py_BuildValue("NNNsNN", new_text(flow_codec_describe(flow_model_codec(model))),
                         new_text(flow_model_annotation(model)), item, layout->element, recipe,
                         points);
}
