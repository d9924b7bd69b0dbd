/* Text files as people save them give the clean table, or a message that names the cause. */
#include "tests/flows/files.h"
#include <zlib.h>

static const char clean[] = "kind,size,count\na,1.5,10\nb,2.25,\na,-3,1200\nb,4.5,7\n";

TEST(other_spellings_give_the_clean_table)
{
    static const char *const spellings[] = {
        clean,
        "kind;size;count\na;1,5;10\nb;2,25;NA\na;-3;1.200\nb;4,5;7",
        "kind\tsize\tcount\r\na\t1.5\t10\r\nb\t2.25\t\r\na\t-3\t1,200\r\nb\t4.5\t7\r\n",
        "kind|size|count\ra|1.5|10\rb|2.25|null\ra|-3|1200\rb|4.5|7\r",
        " kind  size count\n a    1.5    10\n b   2.25   nan\n a\t-3  1200\n b 4.5 7\n",
        "\ufeff\"kind\",size,\"count\"\n\"a\",\"1.5\",10\nb,2.25,\"\"\na,-3,\"1,200\"\nb,4.5,7\n",
        "kind , size , count\na , 15e-1 , 10.0\nb , 2.25 , -\na , -3 , 1.2E3\nb , +4.5 , 7\n",
        "# \"odd\nA, b\n\nkind,size,count\na,1.5,10\n\n# ,,\nb,2.25,?\n,,\na,-3,1200\nb,4.5,7",
        "Sizes,,\nRows:,4,\n,,\nkind,size,count\na,1.5,10\nb,2.25,#N/A\na,-3,1200\nb,4.5,7\n",
        "sep=;\nkind;size;count;\na;1.5;10;\nb;2.25;;\na;-3;1200;\nb;4.5;7;\n",
        "kind,size,count\na,1.5,10,\nb,2.25,,\na,-3,1200,\nb,4.5,7,\n",
        ",kind,size,count\n0,a,1.5,10\n1,b,2.25,\n5,a,-3,1200\n6,b,4.5,7\n",
        "\"kind\" size count\n\"1\" \"a\" 1.5 10\n\"2\" b 2.25 NA\n3 a -3 1200\n4 b 4.5 7\n",
        "# kind size count\na 1.5 10\nb 2.25 nan\na -3 1200\nb 4.5 7\n",
        "kind,size,count\na,1.5,10\nb,2.25,\nkind,size,count\na,-3,1200\nb,4.5,7\n",
        "kind,size,count\n----,-,\na,1.5,10\nb,2.25,\na,-3,1200\nb,4.5,7\n",
        ",Measured,\nkind,size,count\na,1.5,10\nb,2.25,\na,-3,1200\nb,4.5,7\n",
    };
    for (int i = 0; i < COUNT(spellings); i++)
        assert_string_equal(as_csv(save(spellings[i]), NULL), clean);
}

TEST(headers_and_single_columns_are_told_apart)
{
    static const char *const cases[][2] = {
        {"1,5\n2,6\n", "x1,x2\n1,5\n2,6\n"},
        {"1,5;2,5\n3,5;4\n", "x1,x2\n1.5,2.5\n3.5,4\n"},
        {"1,5 2,5\n3,5 4,5\n", "x1,x2\n1.5,2.5\n3.5,4.5\n"},
        {"body mass\n1,5\n2,25\n3,5\n", "body mass\n1.5\n2.25\n3.5\n"},
        {"x\n1\n\"\"\n3\n", "x\n1\nNA\n3\n"},
        {"0,1\n0.5,2.5\n1.5,3\n", "0,1\n0.5,2.5\n1.5,3\n"},
        {"land,2019,2020\na,5,7\na,6,9\n", "land,2019,2020\na,5,7\na,6,9\n"},
        {"a,x\nb,y\na,y\nb,x\n", "x1,x2\na,x\nb,y\na,y\nb,x\n"},
        {"p,q\nb,y\nb,y\n", "p,q\nb,y\nb,y\n"},
        {"v,v\n1,2\n3,5\n", "v,v_2\n1,2\n3,5\n"},
        {"a,\nb,1.5\nb,2.5\na,3.5\n", "x1,x2\na,\nb,1.5\nb,2.5\na,3.5\n"},
        {"a,b\n1,2\n3,\n4,\n5,\n", "a,b\n1,2\n3,\n4,\n5,\n"},
        {"1,2\n3,\n4,\n5,\n", "x1,x2\n1,2\n3,\n4,\n5,\n"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_string_equal(as_csv(save(cases[i][0]), NULL), cases[i][1]);
    assert_string_equal(as_csv(save("0,1\n0.5,2\n"), OPTIONS(.header = FLOW_HEADER_NO)),
                        "x1,x2\n0,1\n0.5,2\n");
    assert_string_equal(as_csv(save("7,9\n0.5,2\n"), OPTIONS(.header = FLOW_HEADER_YES)),
                        "7,9\n0.5,2\n");
}

TEST(text_stays_text)
{
    static const char *const same[] = {"t,x\n\"a,\"\"b\"\"\nc\",1\n\"a,\"\"b\"\"\nc\",2\n",
                                       "t,x\n\"#f00\",1\n\"#f00\",2\n",
                                       "zip,x\n007,1\n007,2\n120,3\n",
                                       "t,x\n1,1\n2,2\n3+,3\n3+,4\n3+,5\n1,7\n",
                                       "t,x\nNone,1\n-,2\n+,3\nNone,4\n",
                                       "t,x\nEU,1\nNA,2\nAS,3\nNA,4\n"};
    for (int i = 0; i < COUNT(same); i++)
        assert_string_equal(as_csv(save(same[i]), NULL), same[i]);
    assert_string_equal(as_csv(save("t,x\n5\" pipe,1\n"), NULL), "t,x\n\"5\"\" pipe\",1\n");
    assert_string_equal(as_csv(save("t,x\n\u00e9 a,1\ne\u0301\u00a0a,2\n"), NULL),
                        "t,x\n\u00e9 a,1\n\u00e9 a,2\n");
}

TEST(formulas_are_guarded_and_read_back)
{
    static const char guarded[] = "'=n,x\n'=1+1,1\n'@a,2\n'-a,3\n'=1+1,4\n";
    assert_string_equal(as_csv(save("=n,x\n=1+1,1\n@a,2\n-a,3\n=1+1,4\n"), NULL), guarded);
    assert_string_equal(as_csv(save(guarded), NULL), guarded);
}

TEST(what_is_ambiguous_or_broken_is_refused_with_its_place)
{
    static const char *const cases[][2] = {
        {"", "data.csv: it is empty"},
        {"a,b\n", "a header but no rows"},
        {"N 15 (a),C 13 (b)\n", "a header but no rows"},
        {"a,b\nx,0\n\"Big\" Joe,1\nx,2\n\"Al\",3\n", "line 3, column 1: a quote is not closed"},
        {"a,b\n1,2\n3\n4,5\n", "line 3 has 1 field, but line 1 has 2"},
        {"a,b\n1,2\n3,4,5\n4,5\n", "line 3 has 3 fields"},
        {"a,b\n1,2\n3,\"4\n5,6\n", "line 3, column 2: a quote is never closed"},
        {"a,b\n1,2\n3,4\n5,about 6\n7,8\n", "line 4, column 2 (b): \"about 6\" is not a number"},
        {"a,b\n1,2\n3,inf\n5,6\n", "line 3, column 2 (b): \"inf\" is past the limit"},
        {"a;b\n1,234;2\n3,456;4\n",
         "line 2, column 1 (a): \"1,234\" could have decimals or thousands"},
        {"a;b\n1,5;2\n3.5;4\n", "line 3, column 1 (a): \"3.5\" has another decimal mark"},
        {"d,b\n01/02/2024,2\n03/02/2024,4\n",
         "line 2, column 1 (d): \"01/02/2024\" could have its day"},
        {"a,b\nmm,kg\n1,2\n3,4\n5,6\n", "lines 1 and 2 both look like headers"},
        {"k,b\nx,2\nx,4\nTotal,6\n", "line 4 is a row of totals"},
        {"k,b\ncaf\xe9,2\nx,4\n", "line 2, column 1 (k): the text is not UTF-8"},
        {"1.5,oops,3\n1,2,4\n2,3,5\n", "\"header\" to yes"},
        {"PK\3\4", "zip archive"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        expect_refusal(save(cases[i][0]), NULL, cases[i][1]);
    expect_refusal("absent.csv", NULL, "absent.csv: No such file");
    expect_refusal(".", NULL, "Is a directory");
}

TEST(a_bad_file_is_told_from_bad_contents)
{
    ad_error error;
    assert_null(flow_model_load("absent", NULL, &error));
    assert_int_equal(error.kind, AD_ERROR_FILE);
    assert_null(flow_model_load(save(clean), NULL, &error));
    assert_int_equal(error.kind, AD_ERROR_DATA);
}

TEST(options_settle_what_is_ambiguous)
{
    save("a;d\n1,234;01/02/2024\n");
    assert_string_equal(as_csv("data.csv", OPTIONS(.decimal = ',', .types = STRINGS("d=date-dmy"))),
                        "a,d\n1.234,2024-02-01\n");
    assert_string_equal(as_csv("data.csv", OPTIONS(.decimal = '.', .types = STRINGS("2=date-mdy"))),
                        "a,d\n1234,2024-01-02\n");
    assert_string_equal(as_csv(save("k,b\ncaf\xe9,2\n"), OPTIONS(.encoding = "CP1252")),
                        "k,b\ncaf\u00e9,2\n");
    save_bytes("wide.txt",
               "\xff\xfe"
               "a\0\r\0\n\0"
               "7\0",
               10);
    expect_refusal("wide.txt", NULL, "\"encoding\" to UTF-16");
    assert_string_equal(as_csv("wide.txt", OPTIONS(.encoding = "UTF-16")), "a\n7\n");
    expect_refusal("wide.txt", OPTIONS(.encoding = "Klingon"), "no encoding is called Klingon");
}

/* Rows of whole numbers and ISO dates, enough to settle the types, and then `last`. */
static const char *save_long(const char *last)
{
    FILE *file = fopen("long.csv", "w");
    fputs("n;day\r\n", file);
    for (int i = 0; i < 9000; i++)
        fprintf(file, "%d;%d-01-15\r\n", i * 7 % 900, 1900 + i % 100);
    fputs(last, file);
    fclose(file);
    return "long.csv";
}

TEST(late_cells_are_read_as_carefully_as_early_ones)
{
    fitted data = fit_file(save_long("1,5;02/13/1970"), NULL);
    double values[2];
    flow_dataset_values(data.dataset, (int64_t[]){9000}, 1, values);
    expect_near(values[0], 1.5, 0);
    expect_near(values[1], 43 * 86400, 0);
    release(data);
    expect_refusal(save_long("1,234;"), NULL,
                   "line 9002, column 1 (n): \"1,234\" could have decimals");
    expect_refusal(save_long("x;"), NULL, "line 9002, column 1 (n): \"x\" is not a number");
    expect_refusal(save_long("1;1/2/2024"), NULL, "line 9002, column 2 (day)");
}

TEST(gzip_and_standard_input_are_read_and_a_cut_is_noticed)
{
    gzFile file = gzopen("data.gz", "wb");
    gzputs(file, clean);
    gzclose(file);
    assert_non_null(freopen("data.gz", "rb", stdin));
    assert_string_equal(as_csv("-", NULL), clean);
    assert_int_equal(truncate("data.gz", 50), 0);
    expect_refusal("data.gz", NULL, "cut short");
}

/* Two gzip members that make the clean table, and then `tail`. Returns where the second starts. */
static long save_members(const char *tail, size_t size)
{
    enum { CUT = 28 };
    gzFile packed = gzopen("data.gz", "wb");
    gzwrite(packed, clean, CUT);
    gzflush(packed, Z_FINISH);
    long second = gzoffset(packed);
    gzputs(packed, clean + CUT);
    gzclose(packed);
    FILE *file = fopen("data.gz", "ab");
    fwrite(tail, 1, size, file);
    fclose(file);
    return second;
}

TEST(nothing_after_a_gzip_member_is_dropped)
{
    save_members("\0\0\0", 3);
    assert_string_equal(as_csv("data.gz", NULL), clean);
    save_members("a,2,3\n", 6);
    expect_refusal("data.gz", NULL, "bytes that are not gzip");
    save_members("\0\0a", 3);
    expect_refusal("data.gz", NULL, "bytes that are not gzip");
    save_members("\x1f", 1);
    expect_refusal("data.gz", NULL, "cut short");
    for (int byte = 0; byte < 3; byte++) {
        long second = save_members("", 0);
        FILE *file = fopen("data.gz", "r+b");
        fseek(file, second + byte, SEEK_SET);
        fputc('x', file);
        fclose(file);
        expect_refusal("data.gz", NULL, byte ? "damaged" : "not gzip");
    }
}

TEST(an_encoding_with_combining_accents_keeps_its_last_letter)
{
    static const char text[] = "x,k\n1,pho\n2,pho\n";
    assert_string_equal(as_csv(save("x,k\n1,pho\n2,pho"), OPTIONS(.encoding = "CP1258")), text);
}

TEST(quotes_do_not_change_what_separates_columns)
{
    assert_string_equal(
        as_csv(save("u v\tk\n1 2.5\t\"a b\"\n3\t4.5 \"a b\"\n5\t6.5\tc\n7 8.5 c\n"), NULL),
        "u,v,k\n1,2.5,a b\n3,4.5,a b\n5,6.5,c\n7,8.5,c\n");
    assert_string_equal(as_csv(save("k u v\n\"a\tb\"\t1 2\n\"a\tb\" \t3\t\t5\t\n"), NULL),
                        "k,u,v\n\"a\tb\",1,2\n\"a\tb\",3,5\n");
}

TEST(columns_and_rows_are_chosen)
{
    assert_string_equal(as_csv(save(clean), OPTIONS(.columns = "Size:3")),
                        "size,count\n1.5,10\n2.25,\n-3,1200\n4.5,7\n");
    assert_string_equal(as_csv("data.csv", OPTIONS(.where = STRINGS("kind=b"))),
                        "size,count\n2.25,\n4.5,7\n");
    assert_string_equal(as_csv("data.csv", OPTIONS(.where = STRINGS("kind=a", "count=1e1"))),
                        "size\n1.5\n");
    assert_string_equal(
        as_csv("data.csv", OPTIONS(.types = STRINGS("1:2=ignore"), .drop_missing = true)),
        "count\n10\n1200\n7\n");
    expect_refusal("data.csv", OPTIONS(.columns = "mass"),
                   "\"mass\"; there are: kind, size, count");
    expect_refusal("data.csv", OPTIONS(.where = STRINGS("kind=c")), "no row has kind=c");
    expect_refusal("data.csv", OPTIONS(.types = STRINGS("size=integer")), "1.5 is no integer");
    expect_refusal("data.csv", OPTIONS(.types = STRINGS("size=float")), "is not COLUMN=real");
}

TEST(what_is_skipped_is_noted)
{
    flow_table *table =
        read_file(save("Title\n# c\na,b\n1,2\n\n3,\n5,6\n\n"), OPTIONS(.drop_missing = true));
    assert_string_equal(flow_table_notes(table),
                        "skipped line 1 as text above the table\nskipped line 2 as comment\n"
                        "skipped line 5 as empty\ndropped 1 of 3 rows for their empty cells\n");
    flow_table_free(table);
}

TEST(text_past_the_limits_is_refused)
{
    enum { SIZE = 17 << 20 };
    char *text = (char *)doubles(SIZE / 8);
    memset(text, '1', SIZE);
    expect_refusal(save(text), NULL, "line 1 is longer than the limit");
    for (int i = 1; i < 140000; i += 2)
        text[i] = ',';
    expect_refusal(save_bytes("wide.csv", text, 140001), NULL,
                   "more columns than the limit of 65536");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_spellings_give_the_clean_table),
        cmocka_unit_test(headers_and_single_columns_are_told_apart),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(formulas_are_guarded_and_read_back),
        cmocka_unit_test(what_is_ambiguous_or_broken_is_refused_with_its_place),
        cmocka_unit_test(a_bad_file_is_told_from_bad_contents),
        cmocka_unit_test(options_settle_what_is_ambiguous),
        cmocka_unit_test(late_cells_are_read_as_carefully_as_early_ones),
        cmocka_unit_test(gzip_and_standard_input_are_read_and_a_cut_is_noticed),
        cmocka_unit_test(nothing_after_a_gzip_member_is_dropped),
        cmocka_unit_test(an_encoding_with_combining_accents_keeps_its_last_letter),
        cmocka_unit_test(quotes_do_not_change_what_separates_columns),
        cmocka_unit_test(columns_and_rows_are_chosen),
        cmocka_unit_test(what_is_skipped_is_noted),
        cmocka_unit_test(text_past_the_limits_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
