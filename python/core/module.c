/* What all the module's functions share: errors, handles, options and the GIL. */
#include "python/core/core.h"
#include <time.h>

PyObject *new_text(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

static PyObject *class_of(const ad_error *error)
{
    switch (error->kind) {
    case AD_ERROR_ARGUMENT:
    case AD_ERROR_DATA:
    case AD_ERROR_UNSUPPORTED:
        return PyExc_ValueError;
    case AD_ERROR_FILE:
        return strstr(error->message, strerror(ENOENT)) ? PyExc_FileNotFoundError : PyExc_OSError;
    case AD_ERROR_MEMORY:
        return PyExc_MemoryError;
    case AD_ERROR_NOT_FINITE:
        return PyExc_FloatingPointError;
    default:
        return PyExc_RuntimeError;
    }
}

PyObject *raise_error(const ad_error *error)
{
    PyObject *messages = PyErr_Occurred() ? NULL : PyImport_ImportModule("tapeflow._messages");
    PyObject *text =
        messages ? PyObject_CallMethod(messages, "reword", "N", new_text(error->message)) : NULL;
    if (text)
        PyErr_SetObject(class_of(error), text);
    Py_XDECREF(text);
    Py_XDECREF(messages);
    return NULL;
}

/* ---- Handles ---- */

#define HANDLE(kind)                                                                               \
    static void free_##kind(PyObject *capsule)                                                     \
    {                                                                                              \
        flow_##kind##_free(PyCapsule_GetPointer(capsule, #kind));                                  \
    }                                                                                              \
    PyObject *wrap_##kind(flow_##kind *owned, const ad_error *error)                               \
    {                                                                                              \
        PyObject *capsule = owned ? PyCapsule_New(owned, #kind, free_##kind) : raise_error(error); \
        if (!capsule)                                                                              \
            flow_##kind##_free(owned);                                                             \
        return capsule;                                                                            \
    }

HANDLE(table)
HANDLE(codec)
HANDLE(model)

static int unwrap(PyObject *object, const char *kind, void **handle)
{
    *handle = object == Py_None ? NULL : PyCapsule_GetPointer(object, kind);
    return object == Py_None || *handle;
}

int as_table(PyObject *object, void *table)
{
    return unwrap(object, "table", table);
}

int as_model(PyObject *object, void *model)
{
    return unwrap(object, "model", model);
}

int as_codec(PyObject *object, void *codec)
{
    if (!PyCapsule_IsValid(object, "model"))
        return unwrap(object, "codec", codec);
    *(const flow_codec **)codec = flow_model_codec(PyCapsule_GetPointer(object, "model"));
    return true;
}

/* ---- Arguments ---- */

void *borrow_memory(PyObject *owner, Py_ssize_t count, size_t size)
{
    if (count < 0 || (size_t)count >= PY_SSIZE_T_MAX / size)
        return PyErr_NoMemory();
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)size);
    bool is_kept = bytes && PyList_Append(owner, bytes) == 0;
    Py_XDECREF(bytes);
    return is_kept ? memset(PyByteArray_AsString(bytes), 0, (size_t)(count + 1) * size) : NULL;
}

flow_strings borrow_strings(PyObject *owner, PyObject *list)
{
    Py_ssize_t count = PyList_Size(list);
    const char **items = count < 0 ? NULL : borrow_memory(owner, count, sizeof *items);
    for (Py_ssize_t i = 0; items && i < count; i++)
        if (!PyArg_Parse(PyList_GetItem(list, i), "s", &items[i]))
            items = NULL;
    return (flow_strings){items, (int)count};
}

bool set_options(PyObject *owner, PyObject *options, const flow_option *(*table)(int), void *object)
{
    Py_ssize_t count = PyList_Size(options);
    for (Py_ssize_t i = 0; i < count; i++) {
        const char *name, *text;
        if (!PyArg_ParseTuple(PyList_GetItem(options, i), "sy", &name, &text))
            return false;
        const flow_option *option = table(0);
        for (int next = 1; option && strcmp(option->name, name) != 0; next++)
            option = table(next);
        if (option && option->type == FLOW_OPTION_LIST) {
            flow_strings *list = (flow_strings *)((char *)object + option->offset);
            if (!list->items && !(list->items = borrow_memory(owner, count, sizeof text)))
                return false;
        }
        ad_error error;
        if (!flow_option_set(option, object, text, &error))
            return raise_error(&error);
    }
    return count >= 0;
}

/* ---- Long calls ---- */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A busy Python thread can keep the GIL for 5 ms, so it is not asked for at every step. */
static const double seconds_between_looks = 0.2;

long_call long_call_begin(PyObject *show)
{
    return (long_call){show, PyEval_SaveThread(), now() + seconds_between_looks};
}

bool long_call_report(long_call *call, int64_t done, int64_t total)
{
    if (call->is_stopped || now() < call->next_look)
        return !call->is_stopped;
    PyEval_RestoreThread(call->thread);
    PyObject *result =
        PyErr_CheckSignals() == 0
            ? PyObject_CallFunction(call->show, "LL", (long long)done, (long long)total)
            : NULL;
    call->is_stopped = !result;
    Py_XDECREF(result);
    call->thread = PyEval_SaveThread();
    call->next_look = now() + seconds_between_looks;
    return !call->is_stopped;
}

bool long_call_end(long_call *call, bool ok, const ad_error *error)
{
    PyEval_RestoreThread(call->thread);
    if (!ok && call->is_stopped && error->kind == AD_ERROR_FILE)
        PyErr_Clear(); /* a checkpoint that was lost matters more than the interruption */
    return ok ? !call->is_stopped : raise_error(error) != NULL;
}

/* ---- The module ---- */

PyObject *append(PyObject *list, PyObject *item)
{
    if (!list || !item || PyList_Append(list, item) != 0)
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static int add_options(PyObject *module, const char *name, const flow_option *(*table)(int))
{
    PyObject *list = PyList_New(0);
    const flow_option *option;
    for (int i = 0; list && (option = table(i)); i++) {
        PyObject *choices = PyList_New(0);
        for (int k = 0; choices && option->choices && option->choices[k]; k++)
            choices = append(choices, new_text(option->choices[k]));
        list = append(list, Py_BuildValue("szssNN", option->name, option->value, option->help,
                                          option->group, choices,
                                          PyBool_FromLong(option->type == FLOW_OPTION_LIST)));
    }
    int status = PyModule_AddObjectRef(module, name, list);
    Py_XDECREF(list);
    return status;
}

/* clang-format off */
#define FUNCTION(name) {#name, core_##name, METH_VARARGS}
static PyMethodDef functions[] = {
    FUNCTION(table), FUNCTION(codec), FUNCTION(columns), FUNCTION(cells), FUNCTION(find_columns),
    FUNCTION(evaluate), FUNCTION(create), FUNCTION(train), FUNCTION(load), FUNCTION(save),
    FUNCTION(to_bytes), FUNCTION(annotate), FUNCTION(describe), FUNCTION(generate), FUNCTION(score),
    {0}};
/* clang-format on */

PyMODINIT_FUNC PyInit__core(void); /* NOLINT(bugprone-reserved-identifier): Python's name */

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tapeflow._core",
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "version", TAPEFLOW_VERSION) ||
                   add_options(module, "recipe_options", flow_recipe_option) ||
                   add_options(module, "read_options", flow_read_option) ||
                   add_options(module, "solve_options", flow_solve_option)))
        Py_CLEAR(module);
    return module;
}
