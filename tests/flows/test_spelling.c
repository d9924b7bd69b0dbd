/* Numbers and dates as text, against the C library. */
#include "flows/table/date.h"
#include "flows/table/number.h"
#include "tests/support/expect.h"
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <tapeflow/ad/random.h>
#include <time.h>

static double random_number(uint64_t i)
{
    ad_stream stream = ad_stream_named(0, "numbers", i);
    return ad_draw_normal(stream, 0) * pow(10, ad_draw_normal(stream, 2) * (i % 7 ? 4 : 60));
}

TEST(numbers_are_read_as_strtod_reads_them)
{
    static const char *const hard[] = {"9007199254740993",
                                       "9007199254740992.5",
                                       "0.1",
                                       "1e23",
                                       "-0",
                                       "+.5",
                                       "5.",
                                       "2.2250738585072011e-308",
                                       "0.00000000000000000000000123",
                                       "18446744073709551616",
                                       "4.9e-324"};
    for (int i = 0; i < 100000; i++) {
        char text[400];
        snprintf(text, sizeof text, i % 3 ? "%.*g" : "%.*f", 1 + i % 22, random_number(i));
        const char *tried = i < COUNT(hard) ? hard[i] : text;
        double value, truth = strtod(tried, NULL);
        assert_true(flow_parse_number(flow_span_of(tried), '.', &value));
        if (value != truth)
            fail_msg("%s was read as %.17g", tried, value);
    }
}

TEST(formatted_numbers_are_read_and_other_text_is_not)
{
    static const struct {
        const char *text;
        char mark;
        double value;
    } cases[] = {{"1,234.5", '.', 1234.5}, {"1.234,5", ',', 1234.5}, {"1 234 567", '.', 1234567},
                 {"1'234", '.', 1234},     {"-$12.50", '.', -12.5},  {"12,5 \u20ac", ',', 12.5},
                 {"12%", '.', 12},         {"(3.5)", '.', -3.5},     {"\u22127", '.', -7},
                 {"1,5E3", ',', 1500},     {"0,123", '.', NAN},      {"12,34", '.', NAN},
                 {"1234,567", '.', NAN},   {"1.2.3", '.', NAN},      {"1e", '.', NAN},
                 {"-", '.', NAN},          {".", '.', NAN},          {"$", '.', NAN},
                 {"0x10", '.', NAN},       {"12 kg", '.', NAN},      {"1 2", '.', NAN},
                 {"()", '.', NAN},         {"1-2", '.', NAN},        {"12E345678", '.', NAN},
                 {"inf", '.', NAN}};
    for (int i = 0; i < COUNT(cases); i++) {
        double value;
        bool read = flow_parse_number(flow_span_of(cases[i].text), cases[i].mark, &value);
        if (read ? value != cases[i].value : !isnan(cases[i].value))
            fail_msg("%s", cases[i].text);
    }
}

TEST(short_numbers_are_written_exactly_and_long_ones_to_15_digits)
{
    for (int i = 0; i < 100000; i++) {
        char text[64], written[FLOW_CELL_SIZE];
        snprintf(text, sizeof text, "%.*g", 1 + i % 17, random_number(i));
        double value = strtod(text, NULL);
        flow_format_number(value, written);
        expect_near(strtod(written, NULL), value, i % 17 < 15 ? 0 : 1e-14 * fabs(value));
    }
    static const char *const texts[] = {
        "0",       "-2.5",       "1000000.001",      "0.00012",           "1.5e-7",
        "1e30",    "100",        "1700000000123456", "0.999999999999999", "-inf",
        "0.00001", "-0.00000125"};
    for (int i = 0; i < COUNT(texts); i++) {
        char written[FLOW_CELL_SIZE];
        flow_format_number(strtod(texts[i], NULL), written);
        assert_string_equal(written, texts[i]);
    }
    expect_near(flow_widen(0.1F), 0.1, 0);
}

TEST(the_callers_locale_changes_nothing)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        skip();
    double value = 0;
    char written[FLOW_CELL_SIZE], theirs[FLOW_CELL_SIZE];
    flow_parse_number(flow_span_of("2.5"), '.', &value);
    flow_format_number(0.25, written);
    snprintf(theirs, sizeof theirs, "%g", value);
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(written, "0.25");
    assert_string_equal(theirs, "2,5");
}

TEST(dates_are_read_in_their_usual_forms)
{
    static const double day = 1706659200; /* 2024-01-31 */
    static const struct {
        const char *text;
        double offset;
    } cases[] = {{"2024-01-31", 0},
                 {"2024/1/31", 0},
                 {"31.01.2024", 0},
                 {"1/31/2024", 0},
                 {"1/31/24", 0},
                 {"31 Jan 2024", 0},
                 {"31-JAN-24", 0},
                 {"January 31, 2024", 0},
                 {"2024-01-31T10:00:01.5Z", 36001.5},
                 {"2024-01-31 01:00+02:00", -3600},
                 {"1/31/2024 12:30 AM", 1800},
                 {"1/31/2024 1:00:00 PM", 46800},
                 {"2023-02-29", NAN},
                 {"31/1/2024", NAN},
                 {"1.2.3", NAN},
                 {"2024-01-31 25:00", NAN},
                 {"2024-13-01", NAN},
                 {"2024-01-31x", NAN},
                 {"May", NAN}};
    for (int i = 0; i < COUNT(cases); i++) {
        double value;
        bool read = flow_parse_date(flow_span_of(cases[i].text), false, &value);
        if (read ? value != day + cases[i].offset : !isnan(cases[i].offset))
            fail_msg("%s", cases[i].text);
    }
    char text[FLOW_CELL_SIZE];
    flow_date_notation.format(day, NULL, text);
    assert_string_equal(text, "2024-01-31");
    flow_date_notation.format(-0.75, NULL, text);
    assert_string_equal(text, "1969-12-31 23:59:59.250");
}

/* Zones under right/ count leap seconds, and so then do timegm() and gmtime(). */
TEST(dates_follow_the_calendar_in_any_time_zone)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    setenv("TZ", "right/UTC", 1);
    tzset();
    double first = FLOW_FIRST_DATE, value;
    for (int months = 12; months < 12 * 10000; months++) {
        int year = months / 12, month = months % 12 + 1;
        bool leaps = month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0);
        int last = lengths[month - 1] + leaps;
        char text[64], written[FLOW_CELL_SIZE];
        for (int day = 1; day <= last; day += last - 1) {
            snprintf(text, sizeof text, "%04d-%02d-%02d 23:59:58", year, month, day);
            assert_true(flow_parse_date(flow_span_of(text), false, &value));
            expect_near(value, first + day * 86400 - 2, 0);
            flow_date_notation.format(value, NULL, written);
            assert_string_equal(written, text);
        }
        snprintf(text, sizeof text, "%04d-%02d-%02d", year, month, last + 1);
        assert_false(flow_parse_date(flow_span_of(text), false, &value));
        first += last * 86400;
    }
    unsetenv("TZ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_as_strtod_reads_them),
        cmocka_unit_test(formatted_numbers_are_read_and_other_text_is_not),
        cmocka_unit_test(short_numbers_are_written_exactly_and_long_ones_to_15_digits),
        cmocka_unit_test(the_callers_locale_changes_nothing),
        cmocka_unit_test(dates_are_read_in_their_usual_forms),
        cmocka_unit_test(dates_follow_the_calendar_in_any_time_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
