/* The extension module tapeflow._core: the C API, with Python's types. _core.pyi has the
 * signatures. Tables, codecs and models are capsules, and options are lists of (name, text). */
#ifndef PYTHON_CORE_CORE_H
#define PYTHON_CORE_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>

/* ---- module.c ---- */

/* Raises the error as a Python exception, unless one is pending, and returns NULL. */
PyObject *raise_error(const ad_error *error);

/* Text of the library's, which a message may have cut inside a character. */
PyObject *new_text(const char *text);

/* Takes both arguments, and returns the list, or NULL if either is NULL. */
PyObject *append(PyObject *list, PyObject *item);

/* Each takes its argument, and raises the error if that is NULL. */
PyObject *wrap_table(flow_table *owned, const ad_error *error);
PyObject *wrap_codec(flow_codec *owned, const ad_error *error);
PyObject *wrap_model(flow_model *owned, const ad_error *error);

/* Converters for "O&". None is NULL, and a model also serves as its codec. */
int as_table(PyObject *object, void *table);
int as_codec(PyObject *object, void *codec);
int as_model(PyObject *object, void *model);

/* Memory that lasts as long as `owner`, a list. It is zeroed; NULL raises. */
void *borrow_memory(PyObject *owner, Py_ssize_t count, size_t size);

/* The same for the UTF-8 of a list of str, which must outlive it. `items` is NULL on failure. */
flow_strings borrow_strings(PyObject *owner, PyObject *list);

/* Sets options of one of the library's tables in the struct that it describes. */
bool set_options(PyObject *owner, PyObject *options, const flow_option *(*table)(int),
                 void *object);

/* A long call, which runs without the GIL. */
typedef struct {
    PyObject *show; /* is called with (done, total) */
    PyThreadState *thread;
    double next_look;
    bool is_stopped; /* an exception is pending: Ctrl-C's, or one of `show` */
} long_call;

long_call long_call_begin(PyObject *show);

/* A few times a second, this takes the GIL to look for signals and show progress. False is stop. */
bool long_call_report(long_call *call, int64_t done, int64_t total);

/* Takes the GIL again. Unless `ok` and not stopped, it raises and returns false. */
bool long_call_end(long_call *call, bool ok, const ad_error *error);

/* ---- The module's functions ---- */

typedef PyObject *function(PyObject *module, PyObject *arguments);
function core_table, core_codec, core_columns, core_cells, core_find_columns, core_evaluate;
function core_create, core_train, core_load, core_save, core_to_bytes, core_annotate, core_describe;
function core_generate, core_score;

#endif
