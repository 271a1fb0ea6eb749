/* Sound inputs of every parser, damaged at random. With a folder as its argument, it writes them there for libFuzzer.
 */
#include "base/embedded.h"
#include "fuzz/targets.h"

#include <gdal.h>

enum { MUTATIONS = 150, ROWS = 60 };

static void add_seed(GPtrArray *seeds, Target target, const void *data, size_t size)
{
    GByteArray *seed = g_byte_array_append(g_byte_array_new(), &(uint8_t){(uint8_t)target}, 1);
    g_ptr_array_add(seeds, g_byte_array_append(seed, data, (guint)size));
}

static void add_texts(GPtrArray *seeds)
{
    static const struct {
        Target target;
        const char *text;
    } TEXTS[] = {
        {NAME, "/a/LT05_CU_003001_20060501_20210601_02_SR_B3.TIF"},
        {NAME, "/a/LE07_AK_003001_20060501_20170601_C01_V01_SRB3.tif"},
        {NAME, "/a/LC08_L2SP_046027_20200801_20200810_02_T1_QA_PIXEL.TIF"},
        {NAME, "/a/HLS.S30.T10TEK.2020123T190000.v2.0.B04.tif"},
        {NAME, "/122W_47N/920.tif"},
        {NAME,
         "/S2A_MSIL2A_20200801T042711_N0400_R133_T46RFS_20200801T080000.SAFE/R10m/T46RFS_20200801T042711_B03_10m.jp2"},
        {FORMULA, "where(not a.b > -1e3 and `c d` != 2, min(a.b, 3) ^ -2, between(ln(e@2007), 0, 1)) / 0"},
        {METADATA, "GROUP = IMAGE_ATTRIBUTES\n  SUN_ELEVATION = 45.1\nEND_GROUP = IMAGE_ATTRIBUTES\n"},
        {METADATA, "<IMAGE_ATTRIBUTES><SUN_ELEVATION>45.1</SUN_ELEVATION></IMAGE_ATTRIBUTES>"},
        {TABLE, "A title\n\nDate;\"x; y\";n\r\n01.02.2020;1,5;NA\r\n13.02.2020;\"2\"\"\";3\r\n"},
        {CONFIG, "output: o\nfeatures: &a [b, c]\nlayers: {d: {nd: *a}}\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++)
        add_seed(seeds, TEXTS[i].target, TEXTS[i].text, strlen(TEXTS[i].text));
    for (const TwEmbeddedFile *file = tw_embedded_files; file->name; file++) {
        g_auto(GStrv) parts = g_regex_split_simple(" *#.*|\n *model.kind: \\[.*", file->text, 0, 0);
        g_autofree char *bare = g_strjoinv("", parts);
        if (g_str_has_suffix(file->name, ".yaml"))
            add_seed(seeds, CONFIG, bare, strlen(bare));
    }
}

static void add_tiff(GPtrArray *seeds, const char *options)
{
    g_autofree char *all = g_strconcat("COMPRESS=DEFLATE ", options, NULL);
    g_auto(GStrv) list = g_strsplit(all, " ", -1);
    GDALDatasetH file = GDALCreate(GDALGetDriverByName("GTiff"), "/vsimem/seed.tif", 37, 35, 1, GDT_UInt16, list);
    GDALSetGeoTransform(file, (double[]){0, 30, 0, 0, 0, -30});
    GDALFillRaster(GDALGetRasterBand(file, 1), 7, 0);
    GDALClose(file);
    vsi_l_offset size = 0;
    GByte *data = VSIGetMemFileBuffer("/vsimem/seed.tif", &size, TRUE);
    add_seed(seeds, TIFF, data, size);
    VSIFree(data);
}

static void add_journal(GPtrArray *seeds)
{
    char path[32], data[400] = {1, 2, 3};
    int file = as_file((const uint8_t *)data, 0, path);
    for (int compress = 0; compress < 2; compress++)
        g_assert_true(tw_record_write(file, path, &(TwRecord){.size = 100}, data, compress, NULL));
    add_seed(seeds, JOURNAL, data, (size_t)pread(file, data, sizeof data, 0));
    close(file);
}

static void add_model(GPtrArray *seeds, const char *kind, int classes)
{
    float values[2][ROWS], labels[ROWS];
    uint32_t rows[ROWS];
    for (uint32_t i = 0; i < ROWS; i++) {
        values[0][i] = (float)(rows[i] = i);
        values[1][i] = (float)(i * 7 % 11);
        labels[i] = i > 25;
    }
    TwColumn columns[2] = {{TW_FLOAT32, 1, 0, values[0]}, {TW_FLOAT32, 1, 0, values[1]}};
    TwModelSettings settings = {.trees = 2,
                                .sample_fraction = 1,
                                .min_leaf = 1,
                                .max_depth = 2,
                                .features_per_split = 2,
                                .learning_rate = 0.5,
                                .penalty = 1,
                                .threshold = NAN,
                                .cost = 1,
                                .units = 5};
    g_autofree char *description = g_strdup_printf(
        "{\"kind\":\"%s\",\"features\":[{\"name\":\"a\",\"range\":[0,1]},{\"name\":\"b\"}],%s}", kind,
        classes ? "\"target\":\"class\",\"classes\":[{\"name\":\"x\",\"code\":1},{\"name\":\"y\",\"code\":300}]"
                : "\"target\":\"cover\",\"correction\":{\"applied\":true,\"curve\":[[0,0],[1,2]]},\"intervals\":{"
                  "\"below\":[[0,1],[9,1]],\"above\":[[0,1]],\"floor\":1}");
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GByteArray) member = g_byte_array_new();
    if (!tw_model_kind(kind)->train ||
        !tw_model_kind(kind)->train(
            &settings, &(TwTrainingSet){columns, 2, labels, rows, ROWS, classes, NULL, columns, 1}, 0, member, NULL))
        return;
    tw_put_text(bytes, description);
    tw_put(bytes, member->data, member->len);
    add_seed(seeds, MODEL, bytes->data, bytes->len);
}

static GPtrArray *make_seeds(void)
{
    GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    add_texts(seeds);
    GDALAllRegister();
    add_tiff(seeds, "TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16 PREDICTOR=2");
    add_tiff(seeds, "BLOCKYSIZE=8 BIGTIFF=YES");
    add_tiff(seeds, "BLOCKYSIZE=8 ENDIANNESS=BIG PREDICTOR=2");
    add_journal(seeds);
    for (const char *const *kind = (const char *const[]){"bagged-trees", "regularised-forest", "boosted-trees", "svm",
                                                         "elm", "bagged-mars", "threshold", NULL};
         *kind; kind++)
        for (int classes = 0; classes <= 2; classes += 2)
            add_model(seeds, *kind, classes);
    return seeds;
}

static void mutate(TwRandom *random, GByteArray *input)
{
    guint place = 1 + tw_random_below(random, input->len - 1),
          length = 1 + tw_random_below(random, MIN(8, input->len - place));
    uint32_t choice = tw_random_below(random, 8);
    if (choice == 0 && input->len > length + 2)
        g_byte_array_remove_range(input, place, length);
    else if (choice == 1)
        g_byte_array_set_size(input, place + 1);
    else if (choice == 2)
        memmove(input->data + 1 + tw_random_below(random, input->len - length), input->data + place, length);
    else if (choice == 3)
        memset(input->data + place, 0xFF, length);
    else
        input->data[place] ^= 1 << tw_random_below(random, 8);
}

static void damaged_inputs_are_refused_or_survived(gconstpointer data)
{
    const GPtrArray *seeds = data;
    TwRandom random = tw_random(1, TW_DRAW_SIMULATION, 0);
    size_t refused[TARGETS] = {0};
    for (guint i = 0; i < seeds->len; i++) {
        const GByteArray *seed = seeds->pdata[i];
        g_assert_true(try_input(seed->data, seed->len));
        for (int trial = 0; trial < MUTATIONS; trial++) {
            g_autoptr(GByteArray) input = g_byte_array_append(g_byte_array_new(), seed->data, seed->len);
            for (int times = trial % 3; times >= 0; times--)
                mutate(&random, input);
            refused[seed->data[0]] += !try_input(input->data, input->len);
        }
    }
    for (int target = 0; target < TARGETS; target++)
        g_assert_cmpuint(refused[target], >, 5);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autoptr(GPtrArray) seeds = make_seeds();
    for (guint i = 0; argc > 1 && i < seeds->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/seed%u", argv[1], i);
        g_assert_true(g_file_set_contents(path, (const char *)((GByteArray *)seeds->pdata[i])->data,
                                          ((GByteArray *)seeds->pdata[i])->len, NULL));
    }
    g_test_add_data_func("/mutations", seeds, damaged_inputs_are_refused_or_survived);
    return g_test_run();
}
