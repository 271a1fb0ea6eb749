#include "catalog/families.h"

#include "base/text.h"

// clang-format off
#define BIT(number) {.bits = 1 << (number)}
#define CODE(value) {0xFFFF, value}

static const TwQaRule COLLECTION_1_QA[TW_QA_CLASSES] = {
    [TW_QA_FILL] = BIT(0), [TW_QA_WATER] = BIT(2), [TW_QA_SHADOW] = BIT(3), [TW_QA_SNOW] = BIT(4),
    [TW_QA_CLOUD] = BIT(5),
    [TW_QA_CIRRUS] = {0, 1, {{0x300, 0x300}}}, /* high confidence, which is what Collection 2's bit says */
};
static const TwQaRule COLLECTION_2_QA[TW_QA_CLASSES] = {
    [TW_QA_FILL] = BIT(0), [TW_QA_DILATED_CLOUD] = BIT(1), [TW_QA_CIRRUS] = BIT(2), [TW_QA_CLOUD] = BIT(3),
    [TW_QA_SHADOW] = BIT(4), [TW_QA_SNOW] = BIT(5), [TW_QA_WATER] = BIT(7),
};
static const TwQaRule HLS_QA[TW_QA_CLASSES] = {
    [TW_QA_FILL] = {0, 1, {CODE(255)}}, [TW_QA_CLOUD] = BIT(1), [TW_QA_DILATED_CLOUD] = BIT(2),
    [TW_QA_SHADOW] = BIT(3), [TW_QA_SNOW] = BIT(4), [TW_QA_WATER] = BIT(5),
};
static const TwQaRule GLAD_QA[TW_QA_CLASSES] = {
    [TW_QA_FILL] = {0, 1, {CODE(0)}}, [TW_QA_WATER] = {0, 1, {CODE(2)}}, [TW_QA_CLOUD] = {0, 1, {CODE(3)}},
    [TW_QA_SNOW] = {0, 1, {CODE(6)}}, [TW_QA_CIRRUS] = {0, 1, {CODE(7)}},
    [TW_QA_DILATED_CLOUD] = {0, 4, {CODE(8), CODE(11), CODE(12), CODE(16)}},
    [TW_QA_SHADOW] = {0, 6, {CODE(4), CODE(5), CODE(9), CODE(10), CODE(14), CODE(17)}},
};
static const TwQaRule FORCE_QA[TW_QA_CLASSES] = {
    [TW_QA_FILL] = {.bits = 1 << 0 | 1 << 9}, /* no data, or saturated */
    [TW_QA_DILATED_CLOUD] = {0, 1, {{6, 2}}}, [TW_QA_CLOUD] = {0, 1, {{6, 4}}}, [TW_QA_CIRRUS] = {0, 1, {{6, 6}}},
    [TW_QA_SHADOW] = BIT(3), [TW_QA_SNOW] = BIT(4), [TW_QA_WATER] = BIT(5),
};

static const TwQaRule SCENE_CLASSES[TW_QA_CLASSES] = {
    [TW_QA_FILL] = {0, 2, {CODE(0), CODE(1)}}, /* no data, or saturated */
    [TW_QA_SHADOW] = {0, 1, {CODE(3)}}, [TW_QA_WATER] = {0, 1, {CODE(6)}}, [TW_QA_CLOUD] = {0, 2, {CODE(8), CODE(9)}},
    [TW_QA_CIRRUS] = {0, 1, {CODE(10)}}, [TW_QA_SNOW] = {0, 1, {CODE(11)}},
};

static const TwQaRule NO_QA[TW_QA_CLASSES];

#define LANDSAT "/(?<sensor>L[TEC]0[45789])_"
#define DATES "_(?<date>\\d{8})_(?<produced>\\d{8})"
#define ARD LANDSAT "(?<tile>(?:CU|AK|HI)_\\d{6})" DATES
#define SCENE(levels) LANDSAT levels "_(?<tile>(?<path>\\d{3})\\d{3})" DATES "_02_(?:T1|T2|RT)"

#define FLAGS {1, 0, 0, 65535}
#define COLLECTION_1_REFLECTANCE {0.0001, 0, -2000, 16000}
#define COLLECTION_2_REFLECTANCE {0.0000275, -0.2, 1, 65535}
#define TEN_THOUSANDTHS {0.0001, 0, -9998, 32767}
/* The sun is never overhead, so a solar zenith of 0 is fill. Below 5 degrees of elevation the c-factor breaks down. */
#define ANGLES(solar_zenith, view_zenith, solar_azimuth, view_azimuth)                                                 \
    [TW_FIRST_ANGLE + TW_SOLAR_ZENITH] = {solar_zenith, {0.01, 0, 1, 8500}},                                           \
    [TW_FIRST_ANGLE + TW_VIEW_ZENITH] = {view_zenith, {0.01, 0, 0, 8500}},                                             \
    [TW_FIRST_ANGLE + TW_SOLAR_AZIMUTH] = {solar_azimuth, {0.01, 0, -18000, 36000}},                                   \
    [TW_FIRST_ANGLE + TW_VIEW_AZIMUTH] = {view_azimuth, {0.01, 0, -18000, 36000}}
#define COLLECTION_2_FLAGS [TW_QUALITY] = {"_QA_PIXEL", FLAGS}, [TW_SATURATION] = {"_QA_RADSAT", FLAGS}
#define MTL [TW_METADATA] = {"_MTL.txt|_MTL.xml|_MTL.json", FLAGS}

const TwFamily tw_families[] = {
    {"Landsat ARD Collection 2", ARD "_02", .preference = 2, .fixed_grid = true, .saturation_shift = -1,
     .qa = COLLECTION_2_QA,
     .files = {[TW_SURFACE] = {"_SR_B#", COLLECTION_2_REFLECTANCE},
               [TW_TOP_OF_ATMOSPHERE] = {"_TOA_B#|_TA_B#", COLLECTION_2_REFLECTANCE},
               [TW_THERMAL] = {"_BT_B#", {0.00341802, 149, 1, 65535}}, COLLECTION_2_FLAGS,
               ANGLES("_SZA|_SOZ4", "_VZA|_SEZ4", "_SAA|_SOA4", "_VAA|_SEA4")}},
    {"Landsat ARD Collection 1", ARD "_C01_V01", .preference = 1, .alaska_shift = 9, .fixed_grid = true,
     .qa = COLLECTION_1_QA,
     .files = {[TW_SURFACE] = {"_SRB#", COLLECTION_1_REFLECTANCE},
               [TW_TOP_OF_ATMOSPHERE] = {"_TAB#", COLLECTION_1_REFLECTANCE},
               [TW_THERMAL] = {"_BTB#", {0.1, 0, 1500, 3500}},
               [TW_QUALITY] = {"_PIXELQA", FLAGS}, [TW_SATURATION] = {"_RADSATQA", FLAGS},
               ANGLES("_SOZ4", "_SEZ4", "_SOA4", "_SEA4")}},
    {"Landsat Collection 2 Level-2 scene", SCENE("L2S[PR]"), .saturation_shift = -1, .qa = COLLECTION_2_QA,
     .metadata_group = "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS",
     .files = {[TW_SURFACE] = {"_SR_B#", COLLECTION_2_REFLECTANCE}, COLLECTION_2_FLAGS, MTL}},
    {"Landsat Collection 2 Level-1 scene", SCENE("L1(?:TP|GT|GS)"), .saturation_shift = -1, .qa = COLLECTION_2_QA,
     .metadata_group = "LEVEL1_RADIOMETRIC_RESCALING", .needs_metadata = true,
     .files = {[TW_TOP_OF_ATMOSPHERE] = {"_B#", {0.00002, -0.1, 1, 65535}}, COLLECTION_2_FLAGS, MTL,
               ANGLES("_SZA", "_VZA", "_SAA", "_VAA")}},
    {"HLS v2", "/HLS\\.(?<sensor>[LS]30)\\.T(?<tile>\\d\\d[A-Z]{3})\\.(?<ordinal>\\d{7})T(?<time>\\d{6})\\.v2\\.0",
     .adjusted = true, .qa = HLS_QA,
     .files = {[TW_SURFACE] = {".B#", TEN_THOUSANDTHS}, [TW_QUALITY] = {".Fmask", FLAGS}}},
    {"GLAD ARD", "/(?<tile>\\d{3}[EW]_\\d\\d[NS])/(?<interval>\\d{2,4})(?=\\.)", .qa = GLAD_QA, .sensor = "GLAD",
     .files = {[TW_SURFACE] = {"", {1.0 / 40000, 0, 1, 65535}, -1}, [TW_QUALITY] = {"", FLAGS, 8}}},
    {"FORCE level 2", "/(?<tile>[^/]*)/(?<date>\\d{8})_LEVEL2_(?<sensor>LND0[45789]|SEN2[ABC])", .qa = FORCE_QA,
     .files = {[TW_SURFACE] = {"_BOA", TEN_THOUSANDTHS, -1}, [TW_TOP_OF_ATMOSPHERE] = {"_TOA", TEN_THOUSANDTHS, -1},
               [TW_QUALITY] = {"_QAI", FLAGS}}},
    {"Sentinel-2 L2A", "/(?:L2A_)?T(?<tile>\\d\\d[A-Z]{3})_(?<date>\\d{8})T\\d{6}(?=_\\w{3}_[126]0m\\.)", .sensor = "MSI", .sentinel_2 = true, .qa = SCENE_CLASSES,
     .files = {[TW_SURFACE] = {"_B#_10m|_B#_20m", {0.0001, 0, 1, 65534}}, [TW_QUALITY] = {"_SCL_20m", FLAGS}}},
    {"Sentinel-1, terrain-corrected", "/S1[A-D]_(?:IW|EW|S\\d)_(?:\\w{4}_\\w{4}_)?(?<date>\\d{8})T(?<time>\\d{6})[^/]*(?=_V[VH]\\.)", .sensor = "SAR", .qa = NO_QA,
     .files = {[TW_SURFACE] = {"_#", {1, 0, -1e30, 1e30}}}},
    {0},
};

#define TM {NULL, "1", "2", "3", "4", "5", "7", [TW_THERMAL_ROLE] = "6"}
#define OLI {"1", "2", "3", "4", "5", "6", "7", [TW_THERMAL_ROLE] = "10"}
#define SIX_BANDS {NULL, "1", "2", "3", "4", "5", "6", NULL}
#define TEN_BANDS {NULL, "1", "2", "3", "8", "9", "10", NULL}

const TwSensor tw_sensors[] = {
    {"LT04", "LT04|4|L4|landsat4|landsat-4|TM", TM},
    {"LT05", "LT05|5|L5|landsat5|landsat-5|TM", TM},
    {"LE07", "LE07|7|L7|landsat7|landsat-7|ETM|ETM+", TM},
    {"LC08", "LC08|8|L8|landsat8|landsat-8|OLI", OLI},
    {"LC09", "LC09|9|L9|landsat9|landsat-9|OLI", OLI},
    {"L30", "L30|OLI", {"01", "02", "03", "04", "05", "06", "07", NULL}},
    {"S30", "S30|S2|sentinel-2", {"01", "02", "03", "04", "8A", "11", "12", NULL}},
    {"LND04", "LND04|LT04|4|L4|landsat4|landsat-4|TM", SIX_BANDS},
    {"LND05", "LND05|LT05|5|L5|landsat5|landsat-5|TM", SIX_BANDS},
    {"LND07", "LND07|LE07|7|L7|landsat7|landsat-7|ETM|ETM+", SIX_BANDS},
    {"LND08", "LND08|LC08|8|L8|landsat8|landsat-8|OLI", SIX_BANDS},
    {"LND09", "LND09|LC09|9|L9|landsat9|landsat-9|OLI", SIX_BANDS},
    {"SEN2A", "SEN2A|S2A|sentinel-2", TEN_BANDS},
    {"SEN2B", "SEN2B|S2B|sentinel-2", TEN_BANDS},
    {"SEN2C", "SEN2C|S2C|sentinel-2", TEN_BANDS},
    {"GLAD", "GLAD", SIX_BANDS},
    {"MSI", "MSI|S2|sentinel-2", {NULL, "02", "03", "04", "08", "11", "12"}},
    {"SAR", "SAR|S1|sentinel-1", {[TW_VV] = "VV", [TW_VH] = "VH"}},
    {0},
};

const TwBrdf tw_brdf_of_role[TW_THERMAL_ROLE] = {
    [TW_COASTAL] = {0.0774F, 0.0372F, 0.0079F}, [TW_BLUE] = {0.0774F, 0.0372F, 0.0079F},
    [TW_GREEN] = {0.1306F, 0.0580F, 0.0178F},   [TW_RED] = {0.1690F, 0.0574F, 0.0227F},
    [TW_NIR] = {0.3093F, 0.1535F, 0.0330F},     [TW_SWIR1] = {0.3430F, 0.1154F, 0.0453F},
    [TW_SWIR2] = {0.2658F, 0.0639F, 0.0387F},
};
// clang-format on

int tw_role(const char *name)
{
    return tw_choice_index(name, TW_ROLE_NAMES);
}

TwQaRule tw_qa_rule(const TwFamily *family, unsigned classes)
{
    TwQaRule rule = {0};
    for (int class = 0; class < TW_QA_CLASSES; class ++) {
        const TwQaRule *own = &family->qa[class];
        if (!(classes >> class & 1))
            continue;
        rule.bits |= own->bits;
        rule.unless |= own->unless;
        for (int test = 0; test < own->test_count; test++)
            rule.tests[rule.test_count++] = own->tests[test];
    }
    return rule;
}

const char *tw_instrument(const TwSensor *sensor)
{
    const char *last = strrchr(sensor->names, '|');
    return last ? last + 1 : sensor->names;
}
