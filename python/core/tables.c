/* Tables into the library, and what its columns mean. */
#include "python/core/core.h"

/* The memory of a contiguous array whose format is one of these letters. `owner` holds a view of
 * it, so it cannot be resized. */
static bool borrow_array(PyObject *owner, PyObject *array, const char *formats, Py_buffer *out)
{
    PyObject *view = PyMemoryView_FromObject(array);
    bool ok = view && PyList_Append(owner, view) == 0 &&
              PyObject_GetBuffer(view, out, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0;
    Py_XDECREF(view);
    if (!ok)
        return false;
    Py_buffer request = *out; /* the view keeps what it points to */
    PyBuffer_Release(&request);
    return (strlen(out->format) == 1 && strchr(formats, *out->format)) ||
           PyErr_Format(PyExc_TypeError, "an array of the format %s", out->format);
}

static const char **expand_codes(PyObject *owner, PyObject *list, const int32_t *codes,
                                 int64_t rows)
{
    flow_strings texts = borrow_strings(owner, list);
    const char **cells = texts.items ? borrow_memory(owner, rows, sizeof *cells) : NULL;
    for (int64_t row = 0; cells && row < rows; row++)
        cells[row] = codes[row] >= 0 && codes[row] < texts.count ? texts.items[codes[row]] : NULL;
    return cells;
}

/* `*rows` is the length that the column must have, or -1 to be told it. */
static bool borrow_column(PyObject *owner, PyObject *tuple, int64_t *rows,
                          flow_typed_column *column)
{
    PyObject *cells, *texts, *offset;
    Py_buffer array;
    if (!PyArg_ParseTuple(tuple, "szOOO", &column->name, &column->type, &cells, &texts, &offset) ||
        !borrow_array(owner, cells, texts == Py_None ? "df" : "i", &array))
        return false;
    if (*rows >= 0 && array.len != *rows * array.itemsize)
        return PyErr_Format(PyExc_ValueError, "%s has %zd rows, but the data has %lld",
                            column->name, array.len / array.itemsize, (long long)*rows);
    *rows = array.len / array.itemsize;
    column->numbers = *array.format == 'd' ? array.buf : NULL;
    column->floats = *array.format == 'f' ? array.buf : NULL;
    column->has_zone = offset != Py_None;
    return (!column->has_zone || PyArg_Parse(offset, "i", &column->utc_offset)) &&
           (texts == Py_None || (column->texts = expand_codes(owner, texts, array.buf, *rows)));
}

/* One of: a file's name, columns, or an array. */
typedef struct {
    const char *name;
    flow_typed_column *columns;
    int column_count;
    Py_buffer array;
    ad_shape shape;
    int64_t rows;
} table_source;

static bool borrow_source(PyObject *owner, PyObject *data, table_source *source)
{
    *source = (table_source){.rows = -1};
    if (PyBytes_Check(data))
        return PyArg_Parse(data, "y", &source->name);
    if (PyList_Check(data)) {
        source->column_count = (int)PyList_Size(data);
        source->columns = borrow_memory(owner, source->column_count, sizeof *source->columns);
        bool ok = source->columns != NULL;
        for (int i = 0; ok && i < source->column_count; i++)
            ok = borrow_column(owner, PyList_GetItem(data, i), &source->rows, &source->columns[i]);
        return ok;
    }
    if (!borrow_array(owner, data, "dfB", &source->array))
        return false;
    source->shape.rank = source->array.ndim;
    if (source->shape.rank < 1 || source->shape.rank > AD_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "the array has %d axes", source->shape.rank);
    for (int axis = 0; axis < source->shape.rank; axis++)
        source->shape.dims[axis] = source->array.shape[axis];
    source->rows = source->shape.dims[0];
    return true;
}

static flow_table *make_table(const table_source *source, const flow_read_options *options,
                              ad_error *error)
{
    if (source->name)
        return flow_table_read(source->name, options, error);
    if (source->columns)
        return flow_table_from_columns(source->columns, source->column_count, source->rows, options,
                                       error);
    char format = *source->array.format;
    return format == 'B' ? flow_table_from_bytes(source->array.buf, source->shape, options, error)
                         : flow_table_from_array(format == 'd' ? AD_F64 : AD_F32, source->array.buf,
                                                 source->shape, NULL, options, error);
}

PyObject *core_table(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *data, *named, *labels, *owner, *result = NULL;
    flow_read_options options = {0};
    flow_typed_column label_column = {0};
    int is_to_fill;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "OOO&OKp", &data, &named, as_codec, &options.like, &labels,
                          &seed, &is_to_fill) ||
        !(owner = PyList_New(0)))
        return NULL;
    options.builtin_seed = seed;
    options.keep_all = is_to_fill;
    options.label_column = labels == Py_None ? NULL : &label_column;
    table_source source;
    if (set_options(owner, named, flow_read_option, &options) &&
        borrow_source(owner, data, &source) &&
        (labels == Py_None ||
         (!source.name && borrow_column(owner, labels, &source.rows, &label_column)) ||
         (!PyErr_Occurred() &&
          PyErr_Format(PyExc_TypeError, "a file's labels must be a file too")))) {
        ad_error error;
        PyThreadState *thread = PyEval_SaveThread();
        flow_table *table = make_table(&source, &options, &error);
        PyEval_RestoreThread(thread);
        PyObject *handle = wrap_table(table, &error);
        result = handle ? Py_BuildValue("NLN", handle, (long long)flow_table_rows(table),
                                        new_text(flow_table_notes(table)))
                        : NULL;
    }
    Py_DECREF(owner);
    return result;
}

PyObject *core_codec(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_table *table;
    if (!PyArg_ParseTuple(arguments, "O&", as_table, &table))
        return NULL;
    ad_error error;
    PyThreadState *thread = PyEval_SaveThread();
    flow_codec *codec = flow_codec_fit(table, NULL, FLOW_SCALE_NONE, &error);
    PyEval_RestoreThread(thread);
    return wrap_codec(codec, &error);
}

static PyObject *describe_column(const flow_codec *codec, int place)
{
    flow_column_info info = flow_codec_column_info(codec, place);
    PyObject *texts = PyList_New(0), *values = PyList_New(0);
    for (int i = 0; texts && values && i < info.category_count; i++) {
        double value = flow_codec_category_value(codec, place, i);
        texts = append(texts, new_text(flow_codec_category(codec, place, value)));
        values = append(values, PyFloat_FromDouble(value));
    }
    return Py_BuildValue("issiNNNNii", place, info.name, info.type, info.index, texts, values,
                         PyBool_FromLong(info.can_be_empty),
                         info.has_zone ? PyLong_FromLong(info.utc_offset) : Py_NewRef(Py_None),
                         info.first_letter, info.letter_count);
}

PyObject *core_columns(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_codec *codec;
    if (!PyArg_ParseTuple(arguments, "O&", as_codec, &codec))
        return NULL;
    PyObject *list = PyList_New(0);
    for (int place = 0; list && place < flow_codec_layout(codec)->value_count; place++)
        if (flow_codec_name(codec, place))
            list = append(list, describe_column(codec, place));
    return list;
}

PyObject *core_cells(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_codec *codec;
    int place;
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&iy#", as_codec, &codec, &place, &bytes, &size))
        return NULL;
    PyObject *list = PyList_New(0);
    for (double value; list && size >= (Py_ssize_t)sizeof value; size -= sizeof value) {
        memcpy(&value, bytes, sizeof value);
        bytes += sizeof value;
        list = append(list, new_text(flow_codec_cell(codec, place, value, &(flow_cell_buffer){0})));
    }
    return list;
}

PyObject *core_find_columns(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_codec *codec;
    flow_table *table;
    if (!PyArg_ParseTuple(arguments, "O&O&", as_codec, &codec, as_table, &table))
        return NULL;
    int count = flow_codec_layout(codec)->value_count;
    int *columns = PyMem_Calloc((size_t)count, sizeof *columns);
    ad_error error;
    PyObject *list = !columns                                                 ? PyErr_NoMemory()
                     : flow_codec_find_columns(codec, table, columns, &error) ? PyList_New(0)
                                                                              : raise_error(&error);
    for (int i = 0; columns && list && i < count; i++)
        list = append(list, PyLong_FromLong(columns[i]));
    PyMem_Free(columns);
    return list;
}

PyObject *core_evaluate(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    flow_table *samples, *reference;
    flow_evaluate_options options = {0};
    long long rows;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&LK", as_table, &samples, as_table, &reference,
                          as_table, &options.train, as_codec, &options.codec, &rows, &seed))
        return NULL;
    options.rows = rows;
    options.seed = seed;
    ad_error error;
    PyThreadState *thread = PyEval_SaveThread();
    char *json = flow_evaluate(samples, reference, &options, &error);
    PyEval_RestoreThread(thread);
    PyObject *text = json ? new_text(json) : raise_error(&error);
    free(json);
    return text;
}
