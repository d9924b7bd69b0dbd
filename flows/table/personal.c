#include "flows/table/personal.h"
#include "flows/table/text.h"
#include <stdio.h>
#include <utf8proc.h>

/* ---- Words. Each list is in lower case without accents, with a space around every term. ---- */

/* Alone over whole numbers, these number people, where "staff" or "child" would count them. */
#define SUBJECTS                                                                                   \
    " person patient subj participant respondent customer client user member employee player"      \
    " student "
/* A table that names these is usually about those whom they serve. */
#define STAFF                                                                                      \
    " teacher doctor physician nurse surgeon provider manager supervisor agent rep salesperson"    \
    " assignee reviewer by arzt medecin referee coach judge attorney inspector technician cashier" \
    " therapist dentist instructor interviewer approver "
static const char subjects[] = SUBJECTS "subject pid mrn seqn household ";
static const char staff[] = STAFF;
static const char people[] = SUBJECTS STAFF
    " cust emp staff worker pupil author owner driver passenger guest tenant buyer seller sender"
    " recipient holder cardholder applicant candidate contact donor beneficiary borrower payee"
    " father mother parent spouse child guardian kin assignedto defendant plaintiff athlete"
    " resident voter kunde kunden patienten mitarbeiter benutzer employe utilisateur cliente"
    " paciente paziente usuario utente empleado alumno aluno klant medewerker pacjent klient"
    " клиент клиента пациент пациента 患者 客户 顧客 ";
/* As often a firm, a cause or a place in a tree. */
static const char vague_roles[] = " provider agent driver parent child ";
static const char things[] =
    " product item article sku model brand make manufacturer maker company firm business employer"
    " organization organisation vendor supplier merchant carrier airline bank insurer plan store"
    " shop branch outlet warehouse restaurant hotel hospital clinic school university college site"
    " center centre facility plant building room ward station stop airport port route line city"
    " town village county district borough neighborhood neighbourhood state province country"
    " nation region territory area zone location place venue stadium park island lake river"
    " depot garage farm office origin dest destination team club league opponent home away "
    "department dept division unit"
    " category cat class type kind group genre segment grade level status stage species breed"
    " variety color colour course program programme major degree education occupation job title"
    " position role industry sector movie film book song track album show game event campaign"
    " coupon promo promotion channel source sensor machine batch lot weather ticker stock service"
    " method reason description desc label project task topic language currency useragent browser"
    " time timestamp produkt stadt produit ville producto ciudad ";
/* Neither things nor people, but often written with capitals. */
static const char topics[] =
    " diagnosis dx disease condition symptom procedure treatment drug medication crime offense"
    " offence charge cause complaint issue outcome result action activity sport subject field"
    " specialty department mode tier dish holiday ethnicity race religion party ";
/* With "name", these say which of a person's names it is. */
static const char name_kinds[] =
    " first last middle given family full legal real display screen billing ship shipping account ";
static const char names[] =
    " name names nm nom nombre nome naam navn namn nimi isim имя 名前 名字 ";
static const char own_names[] =
    " firstname lastname surname fullname givenname familyname middlename maidenname forename"
    " usubjid subjid idnumber idno nickname username fname lname namefirst namelast legalname "
    "vorname nachname familienname"
    " prenom nomdefamille nomcomplet apellido apellidos nombrecompleto cognome sobrenome"
    " nomecompleto voornaam achternaam fornamn efternamn fornavn etternavn efternavn etunimi"
    " sukunimi imie nazwisko jmeno prijmeni soyad soyadı фамилия отчество фио 姓名 氏名 ";
static const char keys[] = " id uuid guid no nr num number nummer numero code key ref ";
static const char contacts[] =
    " email mail courriel correo phone telephone tel mobile cell cellphone fax whatsapp telefon"
    " telefono telefone telefoon handy portable movil celular cellulare телефон 电话 手机 電話"
    " 電話番号 ssn sin nino nhs mrn socialsecurity nationalid"
    " nationalinsurance passport license licence taxid tin dni nif nie cpf curp rut bsn pesel"
    " personnummer aadhaar codicefiscale steuerid снилс инн 身份证 card creditcard cc pan"
    " kreditkarte tarjeta iban account acct konto ";
/* Alone, these may as well stand over sums of money. */
static const char vague_contacts[] = " mobile cell portable card cc account acct konto mail email ";
static const char addresses[] =
    " address addr street adresse anschrift strasse direccion domicilio calle indirizzo endereco"
    " adres adress адрес 地址 住所 ";
static const char streets[] =
    " street st road rd avenue ave lane ln drive dr boulevard blvd way court ct place terrace"
    " close rue chemin calle avenida via viale piazza rua ul ул улица ";
static const char street_endings[] = " strasse str weg gasse platz allee straat laan gatan vej ";
static const char titles[] = " mr mrs ms miss dr prof herr frau mme sr sra ";
static const char given_names[] =
    " james john robert michael william david richard"
    " joseph thomas charles daniel matthew mark paul peter andrew george brian kevin steven chris"
    " tom bob jack oliver liam noah henry frank mary patricia jennifer linda elizabeth barbara"
    " susan jessica sarah karen lisa nancy emily emma olivia sophia alice jane laura julia anna"
    " hans klaus stefan andreas lukas jan lars erik ursula sabine petra jean pierre michel marie"
    " sophie camille jose juan carlos luis antonio manuel pedro joao maria ana carmen lucia sofia"
    " marco giuseppe giovanni giulia ivan sergei dmitri olga elena piotr mohammed muhammad ahmed"
    " ali omar fatima aisha raj amit priya wei wang li zhang chen kim nguyen hiroshi yuki ";

enum { MOST_BYTES = 120, MOST_WORDS = 12 };
enum { MANY = 8 }; /* more different texts than a list of kinds usually has */

/* The runs of letters in a text, folded like the lists and joined. Digits only separate them. */
typedef struct {
    char letters[MOST_BYTES + 8];
    int starts[MOST_WORDS + 1], count;
    int small_words; /* that start with a small letter */
} phrase;

static phrase phrase_of(const char *text)
{
    phrase p = {0};
    int length = 0;
    bool in_word = false, after_small = false;
    utf8proc_int32_t point, folded[4];
    for (utf8proc_ssize_t size;
         *text && length < MOST_BYTES &&
         (size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &point)) > 0;
         text += size) {
        utf8proc_category_t kind = utf8proc_category(point);
        bool is_letter = kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LO;
        bool starts = is_letter && (!in_word || (after_small && kind == UTF8PROC_CATEGORY_LU));
        in_word = is_letter;
        after_small = kind == UTF8PROC_CATEGORY_LL;
        if (starts && p.count == MOST_WORDS)
            break;
        p.count += starts;
        p.small_words += starts && after_small;
        utf8proc_ssize_t parts = utf8proc_decompose_char(
            point, folded, 4, UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_STRIPMARK, NULL);
        for (int i = 0; is_letter && i < parts && i < 2; i++)
            length += (int)utf8proc_encode_char(folded[i], (utf8proc_uint8_t *)p.letters + length);
        p.starts[p.count] = length;
    }
    return p;
}

static bool is_listed(const char *list, const phrase *p, int from, int to)
{
    char term[sizeof p->letters + 2];
    snprintf(term, sizeof term, " %.*s ", to - from, p->letters + from);
    return strstr(list, term) != NULL;
}

/* Whether a listed term reaches from the start of some word to the letter `end`. */
static bool ends_with(const char *list, const phrase *p, int end)
{
    for (int i = 0; i < p->count && p->starts[i] < end; i++)
        if (is_listed(list, p, p->starts[i], end))
            return true;
    return false;
}

static bool mentions(const char *list, const phrase *p)
{
    for (int i = 1; i <= p->count; i++)
        if (ends_with(list, p, p->starts[i]))
            return true;
    return false;
}

/* Whether a term of `first` and then one of `second`, apart or as one word, reach to `end`. */
static bool has_pair(const char *first, const char *second, const phrase *p, int end)
{
    for (int cut = 1; cut < end; cut++)
        if (is_listed(second, p, cut, end) && ends_with(first, p, cut))
            return true;
    return false;
}

static bool ends_with_pair(const char *first, const char *second, const phrase *p)
{
    return has_pair(first, second, p, p->starts[p->count]);
}

/* ---- Names of columns ---- */

bool flow_is_identifier_name(const char *name)
{
    static const char *const endings[] = {"id", "uuid", "guid", NULL};
    size_t length = strlen(name), start = length;
    while (start && !strchr(" _-.", name[start - 1]))
        start--;
    bool camel_case = length > 2 && name[length - 3] >= 'a' && name[length - 2] == 'I';
    return flow_text_among(flow_span_of(name + (camel_case ? length - 2 : start)), endings);
}

static bool is_person_header(const phrase *p)
{
    int end = p->starts[p->count];
    /* As in "name of patient" and "id_cliente", but not "number of patients". */
    bool person_is_last =
        p->count > 1 && ends_with(people, p, end) &&
        (is_listed(names, p, 0, p->starts[1]) || is_listed(" id ", p, 0, p->starts[1]));
    bool has_name = false;
    for (int i = 1; i <= p->count; i++)
        has_name |= has_pair(people, names, p, p->starts[i]);
    return ends_with(own_names, p, end) || person_is_last || ends_with_pair(people, names, p) ||
           ((has_name || mentions(own_names, p)) &&
            !ends_with(" length len count type ", p, end)) ||
           ends_with_pair(people, " id uuid guid ", p) || ends_with_pair(subjects, " id ", p);
}

/* As "Name", "display_name" or "last", which do not say whose. */
static bool is_bare_name(const phrase *p)
{
    for (int i = 0; i < p->count; i++)
        if (!is_listed(names, p, p->starts[i], p->starts[i + 1]) &&
            !is_listed(name_kinds, p, p->starts[i], p->starts[i + 1]))
            return false;
    return mentions(names, p) || is_listed(" first last ", p, 0, p->starts[p->count]);
}

bool flow_is_person_name(const char *name)
{
    phrase header = phrase_of(name);
    return is_person_header(&header) || is_listed(names, &header, 0, header.starts[header.count]);
}

bool flow_is_subject_name(const char *name)
{
    phrase header = phrase_of(name);
    return ends_with(subjects, &header, header.starts[header.count]) ||
           ends_with_pair(people, keys, &header);
}

bool flow_is_thing_name(const char *name)
{
    phrase header = phrase_of(name);
    return ends_with(things, &header, header.starts[header.count]) ||
           ends_with_pair(things, keys, &header) || ends_with_pair(things, names, &header);
}

flow_referent flow_referent_of(const flow_column *column)
{
    phrase header = phrase_of(column->name);
    if (column->why_personal)
        return mentions(staff, &header) ? FLOW_UNSURE : FLOW_PERSON;
    if (is_listed(keys, &header, 0, header.starts[header.count]))
        return FLOW_ANYONE;
    return flow_is_thing_name(column->name) ? FLOW_THING : FLOW_UNSURE;
}

/* ---- Cells ---- */

static int count_among(const char *text, const char *characters)
{
    int count = 0;
    for (; *text; text++)
        count += strchr(characters, *text) != NULL;
    return count;
}

static const char digits[] = "0123456789";

/* By its length and Luhn's check digit. */
static bool is_card_number(const char *text)
{
    int count = count_among(text, digits), sum = 0, left = count;
    for (const char *at = text; *at; at++)
        if (flow_is_digit(*at))
            sum += --left % 2 ? (*at - '0') * 2 % 10 + (*at >= '5') : *at - '0';
    return count >= 14 && count <= 19 && sum % 10 == 0 && *text > '1' &&
           !text[strspn(text, "0123456789 -")];
}

/* A UPC or EAN, by its length and check digit. */
static bool is_barcode(const char *text)
{
    size_t count = strspn(text, digits), sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (size_t)(text[i] - '0') * ((count - i) % 2 ? 1 : 3);
    return !text[count] && count >= 12 && count <= 14 && sum % 10 == 0;
}

/* A phone, card, bank or national number. A range such as 10000-20000 is none. */
static bool is_long_number(const char *text)
{
    int count = count_among(text, digits);
    if (strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2 && strspn(text + 2, digits) >= 2)
        return count >= 10 && strlen(text) >= 15;
    return count >= 9 && !is_barcode(text) && !text[strspn(text, "0123456789 +-()./x")] &&
           !strstr(text, " - ") &&
           (strchr("+0(", *text) || count_among(text, " -") >= 2 || count_among(text, ".") >= 3);
}

static bool is_street_address(const char *text, const phrase *p)
{
    /* Not "1st place" or "4 wheel drive". */
    bool has_street = p->count > 1 && p->small_words < p->count && mentions(streets, p) &&
                      !is_listed(" st nd rd th ", p, 0, p->starts[1]);
    for (int i = 1; i <= p->count; i++)
        for (int cut = p->starts[i - 1]; cut < p->starts[i]; cut++)
            has_street |= is_listed(street_endings, p, cut, p->starts[i]);
    return has_street && strpbrk(text, digits);
}

static bool is_email_address(const char *text)
{
    const char *at = strchr(text, '@');
    return at && at > text && at[1] != ' ' && strchr(at, '.');
}

/* How many texts were seen, and how many of them have each shape. */
typedef struct {
    int texts, reaching, streets, cards, long_codes, longer_codes, codes, courses, symbols;
    int names, full_names, known_names;
    int alike; /* that start or end with the same word as the text before, as in a catalogue */
    phrase previous;
} census;

static flow_span word_of(const phrase *p, bool last)
{
    int i = last && p->count ? p->count - 1 : 0;
    return (flow_span){p->letters + p->starts[i], (size_t)(p->starts[i + 1] - p->starts[i])};
}

static void count_text(census *seen, const char *text)
{
    phrase p = phrase_of(text);
    bool is_name = p.count && p.count <= 5 && !strpbrk(text, digits) && !mentions(people, &p);
    int given = strchr(text, ',') && p.count > 1; /* after the family name */
    size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    seen->texts++;
    seen->reaching += is_email_address(text) || is_long_number(text);
    seen->streets += is_street_address(text, &p);
    seen->cards += is_card_number(text);
    seen->long_codes += count_among(text, digits) >= 6;
    seen->longer_codes += count_among(text, digits) >= 9;
    seen->codes += strpbrk(text, digits) != NULL;
    seen->courses += capitals >= 2 && p.count == 1 && count_among(text, digits) <= 4;
    seen->symbols += capitals <= 4 && !text[capitals];
    seen->names += is_name && 2 * p.small_words < p.count;
    seen->full_names += is_name && p.count > 1 && 2 * p.small_words < p.count &&
                        strpbrk(text, " ,") && !strchr(text, '&') && !mentions(things, &p);
    seen->known_names +=
        is_name && (is_listed(given_names, &p, p.starts[given], p.starts[given + 1]) ||
                    (p.count > 1 && is_listed(titles, &p, 0, p.starts[1])));
    seen->alike += flow_span_equal(word_of(&p, false), word_of(&seen->previous, false)) ||
                   flow_span_equal(word_of(&p, true), word_of(&seen->previous, true));
    seen->previous = p;
}

/* Looks at some of the different texts, or at some numbers if those are long and whole. */
static census take_census(const flow_table *table, const flow_column *column)
{
    enum { LOOKS = 200 };
    census seen = {0};
    for (int32_t i = 0; i < column->words.count; i += 1 + column->words.count / LOOKS)
        if (!flow_text_is_no_number(flow_words_at(&column->words, i)))
            count_text(&seen, flow_words_at(&column->words, i).at);
    double previous = NAN;
    for (int64_t row = 0; !column->words.count && row < table->rows && seen.texts < LOOKS; row++) {
        double x = flow_cell(table, column, row);
        if (isnan(x) || x == previous || x == 0)
            continue;
        if (x < 1e6 || x > 1e19 || x != floor(x))
            return (census){0};
        char text[24];
        snprintf(text, sizeof text, "%.0f", previous = x);
        count_text(&seen, text);
    }
    return seen;
}

/* A column called phone or street may also hold brands, sums of money or kinds of paving. */
static bool reaches_people(const phrase *header, census seen, bool is_text)
{
    int end = header->starts[header->count], most = seen.texts - seen.texts / 5;
    bool is_contact = (ends_with(contacts, header, end) &&
                       (is_text || !ends_with(vague_contacts, header, end))) ||
                      ends_with_pair(people, contacts, header) ||
                      ends_with_pair(contacts, keys, header) ||
                      (mentions(keys, header) && mentions(contacts, header));
    bool may_be_contact = (mentions(contacts, header) || mentions(" contact msisdn ", header)) &&
                          !ends_with(" time timestamp at date balance ", header, end);
    bool is_address = ends_with(addresses, header, end) ||
                      ends_with_pair(people, addresses, header) ||
                      ends_with_pair(addresses, " line name ", header);
    return seen.texts &&
           (3 * seen.reaching >= seen.texts || (is_contact && seen.long_codes >= most) ||
            (may_be_contact && seen.longer_codes >= most) ||
            (3 * seen.streets >= seen.texts && seen.streets >= 4) ||
            (seen.cards >= most && seen.cards >= 4) ||
            (is_address && (seen.codes >= most || seen.texts >= MANY)));
}

/* The less a header says, the more its cells must look like names. */
static bool names_people(const flow_column *column, const phrase *header, census seen)
{
    int end = header->starts[header->count], most = seen.texts - seen.texts / 5;
    bool is_role = ends_with(people, header, end) && !ends_with(things, header, end);
    bool is_key =
        is_role || ends_with(subjects, header, end) || ends_with_pair(people, keys, header);
    bool is_varied = 2 * seen.alike < seen.texts, is_many = seen.texts >= MANY;
    bool has_known = seen.texts && 4 * seen.known_names >= seen.texts;
    if (is_bare_name(header) && column->words.count)
        return has_known || (seen.texts >= 2 * MANY && seen.codes >= most && seen.alike >= most) ||
               (is_varied && seen.symbols < most && (seen.names >= most || seen.texts >= 2 * MANY));
    if (is_many && ((is_key && seen.codes >= most &&
                     !(seen.courses >= most && is_varied && ends_with(" subject ", header, end))) ||
                    (column->words.count && ends_with(" login handle ", header, end))))
        return true;
    if (is_role && !ends_with(vague_roles, header, end) &&
        (is_many ? seen.names >= most : seen.full_names >= most && seen.texts >= 3))
        return true;
    return (is_role || !flow_is_thing_name(column->name) ||
            2 * seen.known_names > seen.texts + MANY) &&
           ((has_known && seen.known_names >= 3) ||
            (is_many && is_varied && seen.full_names >= most && !ends_with(topics, header, end)));
}

static bool numbers_people(const phrase *header, const flow_table *table, const flow_column *column)
{
    if (column->holds_words || !(is_listed(subjects, header, 0, header->starts[header->count]) ||
                                 ends_with_pair(people, keys, header)))
        return false;
    double greatest = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        double x = flow_cell(table, column, row);
        if (x > floor(x))
            return false;
        greatest = fmax(greatest, x);
    }
    return greatest >= 10;
}

const char *flow_why_personal(const flow_table *table, const flow_column *column)
{
    if (column->notation != &flow_number_notation && column->notation != &flow_text_notation)
        return NULL;
    phrase header = phrase_of(column->name);
    census seen = take_census(table, column);
    if (reaches_people(&header, seen, column->words.count))
        return "it holds people's addresses or numbers";
    return is_person_header(&header) || names_people(column, &header, seen) ||
                   numbers_people(&header, table, column)
               ? "it names people"
               : NULL;
}
