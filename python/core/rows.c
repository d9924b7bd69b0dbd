/* Drawing rows, and scoring them. */
#include "python/core/core.h"

static bool set_solver(PyObject *owner, PyObject *options, PyObject *names,
                       flow_sample_options *solve)
{
    ad_error error;
    flow_strings asked = borrow_strings(owner, names);
    return asked.items && set_options(owner, options, flow_solve_option, solve) &&
           (flow_solve_check_asked(solve, asked, false, &error) || raise_error(&error));
}

static bool set_time(const flow_model *model, const char *text, double *t)
{
    ad_error error;
    return !text || flow_codec_parse_time(flow_model_codec(model), text, t, &error) ||
           raise_error(&error);
}

static PyObject *new_doubles(long long rows, int length)
{
    Py_ssize_t size;
    return __builtin_mul_overflow(rows, length * (Py_ssize_t)sizeof(double), &size)
               ? PyErr_NoMemory()
               : PyByteArray_FromStringAndSize(NULL, size);
}

static PyObject *draw(const flow_model *model, const flow_generate_options *options, int64_t count,
                      PyObject *show)
{
    int length = flow_codec_layout(flow_model_codec(model))->value_count;
    PyObject *rows = new_doubles(count, length);
    if (!rows)
        return NULL;
    double *values = (double *)PyByteArray_AsString(rows);
    ad_error error;
    long_call call = long_call_begin(show);
    flow_generator *generator = flow_generator_create(model, options, &error);
    bool ok = generator != NULL;
    int64_t chunk = flow_generator_batch(generator);
    for (int64_t first = 0; ok && first < count && long_call_report(&call, first, count);
         first += chunk)
        ok = flow_generate(generator, first, count - first < chunk ? count - first : chunk,
                           values + first * length, NULL, &error);
    PyObject *result = long_call_end(&call, ok, &error)
                           ? Py_BuildValue("ON", rows, new_text(flow_generator_notes(generator)))
                           : NULL;
    flow_generator_free(generator);
    Py_DECREF(rows);
    return result;
}

PyObject *core_generate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    flow_generate_options options = flow_generate_defaults();
    PyObject *named, *names, *given, *show, *owner, *result = NULL;
    long long count, each;
    unsigned long long seed;
    int fill, best, exact;
    const char *start, *until;
    if (!PyArg_ParseTuple(arguments, "O&L(OOKi)OO&LpppO&zzO", as_model, &model, &count, &named,
                          &names, &seed, &options.solve.compute.threads, &given, as_table,
                          &options.given_table, &each, &fill, &best, &exact, as_table,
                          &options.from, &start, &until, &show) ||
        !(owner = PyList_New(0)))
        return NULL;
    options.solve.seed = seed;
    options.rows_per_given = each;
    options.fill = fill;
    options.best = best;
    options.exact = exact;
    options.on_path = start != NULL;
    options.given = borrow_strings(owner, given);
    if (options.given.items && set_solver(owner, named, names, &options.solve) &&
        set_time(model, start, &options.solve.from) && set_time(model, until, &options.solve.to))
        result = draw(model, &options, count, show);
    Py_DECREF(owner);
    return result;
}

typedef struct {
    long_call call;
    int64_t rows;
} scoring;

static void report_rows(int64_t done, void *user)
{
    scoring *work = user;
    long_call_report(&work->call, done, work->rows);
}

PyObject *core_score(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_model *model;
    flow_table *table;
    scoring work;
    flow_score_options options = {flow_sample_defaults(), .progress = report_rows, .user = &work,
                                  .stop = &work.call.is_stopped};
    PyObject *named, *names, *show, *owner, *scores = NULL, *result = NULL;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "O&O&(OOKi)iO", as_model, &model, as_table, &table, &named,
                          &names, &seed, &options.solve.compute.threads, &options.draws, &show) ||
        !(owner = PyList_New(0)))
        return NULL;
    options.solve.seed = seed;
    work.rows = flow_table_rows(table);
    if (set_solver(owner, named, names, &options.solve) && (scores = new_doubles(work.rows, 1))) {
        double *values = (double *)PyByteArray_AsString(scores);
        flow_score_report report;
        ad_error error;
        work.call = long_call_begin(show);
        bool ok = flow_model_score(model, table, &options, values, &report, &error);
        if (long_call_end(&work.call, ok, &error))
            result = Py_BuildValue("ON", scores, new_text(report.notes));
    }
    Py_XDECREF(scores);
    Py_DECREF(owner);
    return result;
}
