/* The forms that dates and times are written in, and the choice of one for a column. */
#ifndef FLOWS_TABLE_STYLE_H
#define FLOWS_TABLE_STYLE_H

#include "flows/table/words.h"

enum { FLOW_DAY = 86400, FLOW_MOST_DECIMALS = 9 };

enum { FLOW_NO_ZONE, FLOW_ZONE_Z, FLOW_ZONE_OFFSET };
enum { FLOW_AS_NEEDED, FLOW_TO_MINUTES, FLOW_TO_SECONDS };
enum { FLOW_YEAR_FIRST, FLOW_DAY_FIRST, FLOW_MONTH_FIRST };

/* Models store these numbers. */
enum {
    FLOW_WITH_T = 1,       /* 2024-01-31T10:00 */
    FLOW_COMPACT = 2,      /* 20240131 */
    FLOW_TWELVE_HOURS = 4, /* 2:30 PM */
    FLOW_UNPADDED = 8,     /* 9:05 */
    FLOW_WITH_DAYS = 16,   /* 0 days 00:02:55 */
    FLOW_NO_HOURS = 32,    /* 1:23.456 */
    FLOW_MONTH_NAME = 64,  /* 31 Jan 2024 */
    FLOW_ALL_TRAITS = 127,
    FLOW_ALWAYS_TIME = 128, /* even at midnight; this one is not stored */
};

/* With all zeros, a date is ISO 8601 in UTC, and each cell shows as much of its time as it needs.
 * It has no padding, so equal styles have equal bytes. */
typedef struct {
    int utc_offset; /* seconds east of UTC: a value plus this is local time */
    int zone;       /* how the offset is marked */
    int precision;  /* to which the time is shown... */
    int decimals;   /* ...and with how many after the seconds */
    int traits;
    int order, separator; /* of a date's parts; a separator of 0 is a hyphen */
} flow_style;

/* Makes `style` at least as precise as `other`. */
void flow_style_refine(flow_style *style, const flow_style *other);

/* Makes `style` precise enough for a value, to a microsecond. */
void flow_style_hold(flow_style *style, double seconds);

/* `style`, made to show the time of every date if they lie `step` apart, and that is no days. */
flow_style flow_style_for_step(flow_style style, double step);

/* The nearest value that `style` shows in full. */
double flow_style_round(const flow_style *style, double seconds);

/* The style in which a model writes a column of dates that came in `shown`. */
flow_style flow_style_as_iso(flow_style shown);

/* The styles of a column's cells. It starts as zeros, and its owner clears `forms`. */
typedef struct {
    flow_words forms;               /* the styles without their precision, counted */
    flow_style finest;              /* the precision and padding that all cells fit */
    bool has_minutes, has_no_hours; /* some cells are like 9:05, or like 1:23.456 */
} flow_style_poll;

/* Counts `cells` more in one style. Fails for lack of memory. */
bool flow_style_vote(flow_style_poll *poll, flow_style style, int64_t cells);

typedef struct {
    flow_style style; /* the commonest of those that show most, and as precise as any */
    bool has_other_offsets, has_unzoned; /* some cells differ so from `style` */
} flow_election;

flow_election flow_style_elect(const flow_style_poll *poll);

#endif
