#include "store/chips.h"

#include "store/file.h"

/* Each chip is one chunk, so that training can read them in any order. */
static hid_t create_images(TwFile5 *file, const char *name, int rank, const hsize_t *sizes)
{
    g_auto(TwId) space = H5Screate_simple(rank, sizes, NULL);
    g_auto(TwId) properties = tw_file5_dataset_properties();
    H5Pset_chunk(properties, rank, (hsize_t[]){1, sizes[1], sizes[2], sizes[rank - 1]});
    H5Pset_shuffle(properties);
    H5Pset_deflate(properties, 1);
    return tw_file5_check(file,
                          H5Dcreate2(file->id, name, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, properties, H5P_DEFAULT));
}

static void write_image(TwFile5 *file, hid_t dataset, size_t chip, const hsize_t sizes[4], const float *values)
{
    g_auto(TwId) in_file = H5Dget_space(dataset);
    hsize_t count[4] = {1, sizes[1], sizes[2], sizes[3]};
    g_auto(TwId) in_memory = H5Screate_simple(H5Sget_simple_extent_ndims(in_file), count, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, (hsize_t[]){chip, 0, 0, 0}, NULL, count, NULL);
    tw_file5_check(file, H5Dwrite(dataset, H5T_NATIVE_FLOAT, in_memory, in_file, H5P_DEFAULT, values));
}

bool tw_chips_save(const TwChipLayout *layout, TwChipFunction read, void *context, const char *path, GError **error)
{
    g_auto(TwFile5) file = {0};
    if (!tw_file5_create(&file, path, "chips", NULL, error))
        return false;
    tw_file5_set_description(&file, layout->description);
    g_auto(TwId) facts = H5Tcreate(H5T_COMPOUND, sizeof(TwChipFacts));
    H5Tinsert(facts, "x", offsetof(TwChipFacts, x), H5T_NATIVE_DOUBLE);
    H5Tinsert(facts, "y", offsetof(TwChipFacts, y), H5T_NATIVE_DOUBLE);
    H5Tinsert(facts, "side", offsetof(TwChipFacts, side), H5T_NATIVE_INT32);
    H5Tinsert(facts, "positive", offsetof(TwChipFacts, positive), H5T_NATIVE_INT32);
    tw_id_release(tw_file5_write_list(&file, file.id, "chips", facts, layout->count, layout->facts));

    hsize_t sizes[2][4] = {{layout->count, layout->channels, layout->side, layout->side},
                           {layout->count, layout->label_side, layout->label_side, 1}};
    hid_t images = create_images(&file, "images", 4, sizes[0]), labels = create_images(&file, "labels", 3, sizes[1]);
    bool whole = true;
    for (size_t chip = 0; whole && !file.failed && chip < layout->count; chip++) {
        g_autoptr(GBytes) bytes = read(context, chip, error);
        if (!(whole = bytes != NULL))
            break;
        const float *values = g_bytes_get_data(bytes, NULL);
        write_image(&file, images, chip, sizes[0], values);
        write_image(&file, labels, chip, sizes[1], values + layout->channels * layout->side * layout->side);
    }
    tw_file5_check(&file, H5Dclose(images));
    tw_file5_check(&file, H5Dclose(labels));
    return whole && tw_file5_finish(&file, error);
}
