#include "raster/paths.h"

#include "base/files.h"
#include "base/message.h"
#include "base/meter.h"
#include "base/text.h"
#include "raster/library.h"

#include <cpl_conv.h>
#include <cpl_string.h>
#include <cpl_vsi.h>
#include <dirent.h>
#include <errno.h>
#include <glob.h>

enum { DEEPEST_FOLDER = 32 };

static bool is_virtual(const char *path)
{
    return g_str_has_prefix(path, "/vsi");
}

TwPathKind tw_path_kind(const char *path)
{
    VSIStatBufL status;
    tw_gdal_start();
    if (VSIStatExL(path, &status, VSI_STAT_EXISTS_FLAG | VSI_STAT_NATURE_FLAG) != 0)
        return TW_PATH_MISSING;
    return VSI_ISDIR(status.st_mode) ? TW_PATH_FOLDER : TW_PATH_FILE;
}

bool tw_path_ends_in(const char *path, const char *endings)
{
    size_t length = strlen(path);
    for (const char *ending = endings; *ending;) {
        size_t size = strcspn(ending, "|");
        if (size <= length && g_ascii_strncasecmp(path + length - size, ending, size) == 0)
            return true;
        ending += size + (ending[size] == '|');
    }
    return false;
}

char *tw_path_inside_archive(const char *path)
{
    if (tw_path_ends_in(path, ".tar|.tar.gz|.tgz"))
        return g_strconcat("/vsitar/", path, NULL);
    return tw_path_ends_in(path, ".zip") ? g_strconcat("/vsizip/", path, NULL) : NULL;
}

/* GDAL would stat every entry; readdir() tells a file from a folder for nothing. */
static bool list_local(const char *path, TwEntryFunction visit, void *context, GError **error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return tw_fail(error, TW_ERROR_INPUT, "%s: cannot list the folder: %s", path, g_strerror(errno));
    for (const struct dirent *entry = NULL; (errno = 0, entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' || g_str_equal(entry->d_name, "lost+found"))
            continue;
        bool is_folder = entry->d_type != DT_REG && !tw_path_ends_in(entry->d_name, ".tif") &&
                         fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
        TwKey identity = {{is_folder ? status.st_dev : 0, is_folder ? status.st_ino : 0}};
        visit(context, entry->d_name, is_folder, is_folder ? &identity : NULL);
    }
    int cause = errno;
    closedir(folder);
    return cause == 0 || tw_fail(error, TW_ERROR_INPUT, "%s: cannot list the folder: %s", path, g_strerror(cause));
}

/* GDAL lists a tar file that was cut short as far as it goes, and says nothing. */
static bool is_cut_short(const char *path)
{
    struct stat status;
    return g_str_has_prefix(path, "/vsitar/") && tw_path_ends_in(path, ".tar") &&
           stat(path + strlen("/vsitar/"), &status) == 0 && status.st_size % 512 != 0;
}

static bool list_virtual(const char *path, TwEntryFunction visit, void *context, GError **error)
{
    if (is_cut_short(path))
        return tw_fail(error, TW_ERROR_INPUT, "%s: is cut short or is no tar file; download it again", path);
    CPLErrorReset();
    VSIDIR *folder = VSIOpenDir(path, 0, NULL);
    size_t count = 0;
    for (const VSIDIREntry *entry = NULL; folder && (entry = VSIGetNextDirEntry(folder)); count++) {
        g_autofree char *name = g_strdup(entry->pszName);
        if (g_str_has_suffix(name, "/"))
            name[strlen(name) - 1] = '\0';
        if (name[0] != '.')
            visit(context, name, entry->bModeKnown && VSI_ISDIR(entry->nMode), NULL);
    }
    if (folder)
        VSICloseDir(folder);
    return count > 0 ||
           tw_gdal_fail(error, TW_ERROR_INPUT, path,
                        strstr(path, "/vsicurl") ? "cannot be listed. A web folder needs an index page as Apache or "
                                                   "nginx write it; otherwise give a CSV list"
                                                 : "cannot be listed: it is empty, damaged or out of reach");
}

bool tw_path_list(const char *folder, TwEntryFunction visit, void *context, GError **error)
{
    TW_METER(TW_READING);
    tw_gdal_start();
    return is_virtual(folder) ? list_virtual(folder, visit, context, error) : list_local(folder, visit, context, error);
}

typedef struct {
    const char *folder, *pattern;
    GPtrArray *paths;
} Matching;

static void add_if_matching(void *context, const char *name, bool is_folder, const TwKey *identity)
{
    (void)is_folder, (void)identity;
    Matching *matching = context;
    if (g_pattern_match_simple(matching->pattern, name))
        g_ptr_array_add(matching->paths, g_strconcat(matching->folder, "/", name, NULL));
}

static GPtrArray *list_matching(const char *folder, const char *pattern, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (!tw_path_list(folder, add_if_matching, &(Matching){folder, pattern, paths}, error))
        return NULL;
    g_ptr_array_sort(paths, tw_compare_texts);
    return g_steal_pointer(&paths);
}

/* Folders are often named like "lidar [2012]", so a pattern is tried with brackets as plain text first. */
static void glob_local(const char *pattern, GPtrArray *paths)
{
    g_autoptr(GString) literal = g_string_new(pattern);
    g_string_replace(literal, "[", "\\[", 0);
    glob_t matches;
    if (glob(literal->str, GLOB_NOSORT, NULL, &matches) != 0 && glob(pattern, GLOB_NOSORT, NULL, &matches) != 0)
        return;
    qsort(matches.gl_pathv, matches.gl_pathc, sizeof(char *), tw_compare_texts);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        g_ptr_array_add(paths, g_strdup(matches.gl_pathv[i]));
    globfree(&matches);
}

bool tw_path_glob(const char *pattern, GPtrArray *paths, GError **error)
{
    guint before = paths->len;
    bool subdataset = !g_path_is_absolute(pattern); /* such as NETCDF:"/data/ice.nc":v; all others were made absolute */
    if (subdataset || tw_path_kind(pattern) != TW_PATH_MISSING) {
        g_ptr_array_add(paths, g_strdup(pattern));
    } else if (!is_virtual(pattern)) {
        glob_local(pattern, paths);
    } else if (strchr(pattern, '*')) {
        g_autofree char *folder = g_path_get_dirname(pattern);
        GPtrArray *matches = list_matching(folder, CPLGetFilename(pattern), error);
        if (!matches)
            return false;
        g_ptr_array_extend_and_steal(paths, matches);
    }
    return paths->len > before || tw_fail(error, TW_ERROR_INPUT, "%s: %s", pattern,
                                          strpbrk(pattern, "*?") ? "no file matches" : "no such file or folder");
}

static bool is_output(const char *path)
{
    g_autofree char *work = g_build_filename(path, TW_WORK_FOLDER, NULL);
    return g_file_test(work, G_FILE_TEST_IS_DIR);
}

static bool expand(const char *path, const char *endings, int depth, GPtrArray *paths, GError **error)
{
    g_autofree char *inside = tw_path_inside_archive(path);
    if (!inside && tw_path_kind(path) != TW_PATH_FOLDER) {
        bool zipped = tw_path_ends_in(path, ".gz");
        g_autofree char *plain = g_strndup(path, strlen(path) - (zipped ? 3 : 0));
        if (depth == 0 || tw_path_ends_in(plain, endings))
            g_ptr_array_add(paths, g_strconcat(zipped ? "/vsigzip/" : "", path, NULL));
        return true;
    }
    if (is_output(path)) { /* or a second run would learn from the map of the first */
        tw_warn("%s is an output folder, so no input is taken from it", path);
        return true;
    }
    if (depth > DEEPEST_FOLDER)
        return tw_fail(error, TW_ERROR_INPUT, "%s: folders nest more than %d deep", path, DEEPEST_FOLDER);
    g_autoptr(GPtrArray) entries = list_matching(inside ? inside : path, "*", error);
    for (guint i = 0; entries && i < entries->len; i++)
        if (!expand(entries->pdata[i], endings, depth + 1, paths, error))
            return false;
    return entries != NULL;
}

bool tw_path_expand(const char *pattern, const char *endings, GPtrArray *paths, GError **error)
{
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
    guint before = paths->len;
    if (!tw_path_glob(pattern, matches, error))
        return false;
    for (guint i = 0; i < matches->len; i++) {
        const char *match = matches->pdata[i];
        if (tw_path_ends_in(match, ".gdb"))
            g_ptr_array_add(paths, g_strdup(match)); /* a folder that is one dataset */
        else if (!expand(match, endings, 0, paths, error))
            return false;
    }
    return paths->len > before ||
           tw_fail(error, TW_ERROR_INPUT,
                   is_output(pattern)
                       ? "%s: is an output folder, which is never searched; name its files, with endings such as %s"
                       : "%s: holds no file that ends in %s",
                   pattern, endings);
}

static void stamp_one(const char *path, TwKey *key)
{
    VSIStatBufL status = {0};
    /* The size of what a .gz file holds is only known by inflating it. */
    if (VSIStatL(g_str_has_prefix(path, "/vsigzip/") ? path + strlen("/vsigzip/") : path, &status) != 0)
        return;
    int64_t stamp[3] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    tw_key_add_text(key, CPLGetFilename(path));
    TW_KEY_ADD(key, stamp);
}

void tw_path_stamp(const char *path, TwKey *key)
{
    stamp_one(path, key);
    g_autofree char *log = g_strconcat(path, "-wal", NULL); /* a GeoPackage that is open in QGIS */
    if (tw_path_ends_in(path, ".gpkg") && !is_virtual(path))
        stamp_one(log, key);
    static const char *const SHAPEFILE_PARTS[] = {"dbf", "DBF", "prj", "PRJ"};
    for (size_t i = 0; tw_path_ends_in(path, ".shp") && i < G_N_ELEMENTS(SHAPEFILE_PARTS); i++)
        stamp_one(CPLResetExtension(path, SHAPEFILE_PARTS[i]), key);
}

GBytes *tw_path_read(const char *path, size_t limit, GError **error)
{
    TW_METER(TW_READING);
    GByte *data = NULL;
    vsi_l_offset size = 0;
    tw_gdal_start();
    CPLErrorReset();
    if (tw_path_kind(path) != TW_PATH_FILE)
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: no such file", path);
    if (!VSIIngestFile(NULL, path, &data, &size, (GIntBig)limit)) {
        g_autofree char *what = g_strdup_printf("cannot be read, or is larger than the limit of %zu MB", limit >> 20);
        tw_gdal_fail(error, TW_ERROR_INPUT, path, what);
        return NULL;
    }
    return g_bytes_new_with_free_func(data, size, VSIFree, data);
}
