#include "tools/column_options.h"

flow_read_options column_choices;

const option_entry column_options[] = {
    {"columns", "A,B", "use only these: names, numbers from 1, or ranges such as x1:x10",
     .text = &column_choices.columns},
    {"where", "COLUMN=VALUE", "use the matching rows, without that column",
     .list = &column_choices.where},
    {"type", "COLUMN=TYPE", "real, integer, category, date, date-dmy, date-mdy or ignore",
     .list = &column_choices.types},
    {"condition", "A,B", "columns that the model is given", .text = &column_choices.condition},
    {"labels", "FILE", "a class for each row or image", .text = &column_choices.labels},
    {"entity", "COLUMN", "whose row it is (an identifier that repeats)",
     .text = &column_choices.entity},
    {"keep-rare", NULL, "store rare texts, instead of pooling them as (other)",
     .flag = &column_choices.keep_rare},
    {0}};
