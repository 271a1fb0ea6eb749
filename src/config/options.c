#include "config/options.h"
#include "models/training.h"

// clang-format off
static const TwOption REGION[] = {
    {"path", TW_PATH, .help = "Polygons. Only what lies inside them is mapped."},
    {"tiles", TW_TEXT, TW_LIST, .help = "Tiles to map, such as h03v01, 10TEK (HLS) or 046027 (a scene's path and row)."},
    {"box", TW_NUMBER, TW_LIST, .help = "[left, bottom, right, top] in the coordinates of the map."},
    {"lonlat", TW_NUMBER, TW_LIST, .least = -180, .greatest = 180, .help = "[west, south, east, north] in degrees."},
    {"mask", TW_PATH, .help = "Polygons, or a raster that is not 0, over ground to leave out of maps and totals."},
    {"grid", TW_PATH, .help = "A raster whose grid the map takes, in place of the first input's."},
    {"crs", TW_TEXT, .help = "The CRS of the map, such as EPSG:5070."},
    {"resolution", TW_NUMBER, TW_POSITIVE, .greatest = 1e6, .help = "The size of the map's pixels, in the unit of its CRS."},
    {0},
};

static const TwOption REFERENCE[] = {
    {"path", TW_PATH, TW_LIST | TW_REQUIRED, .help = "Rasters, vectors or CSV tables: files, patterns, folders or archives, in any CRS."},
    {"type", TW_CHOICE, TW_REQUIRED, .choices = "cover|canopy-height|value|class",
     .help = "What the reference measures. Heights look like percent, so this is never guessed."},
    {"tree_height", TW_LENGTH, .fallback = "5 m", .help = "A cell this high or higher is tree. Rasters that declare no unit are taken to be in this one."},
    {"field", TW_TEXT, .help = "The column of a vector file or table that holds the value or class."},
    {"label", TW_TEXT, .help = "The value or class of every shape, in place of `field`."},
    {"background", TW_TEXT, .help = "The value or class of the ground outside the polygons. Without it that ground is unlabelled."},
    {"surveyed", TW_PATH, .help = "Polygons that limit `background` to the ground that was surveyed."},
    {"band", TW_INTEGER, .fallback = "1", .least = 1, .greatest = 65535, .help = "The band of a raster."},
    {"nodata", TW_NUMBER, .help = "A value that means no data, besides what the file declares."},
    {"scale", TW_NUMBER, TW_POSITIVE, .greatest = 1e12, .help = "Multiplies the values: 100 for cover given from 0 to 1."},
    {"min_surveyed", TW_NUMBER, .fallback = "0.5", .greatest = 1, .help = "The share of a map pixel that a raster must cover for it to count."},
    {"crs", TW_TEXT, .help = "The CRS of a file that has none. A table's x and y are otherwise in the map's."},
    {"layer", TW_TEXT, .help = "The layer of a vector file that has several."},
    {"x", TW_TEXT, .help = "A table's column of longitude or x, if it has another name."},
    {"y", TW_TEXT, .help = "A table's column of latitude or y, if it has another name."},
    {"epoch", TW_TEXT, .help = "Which of `epochs` the reference describes."},
    {"classes", TW_OPEN, .help = "Names for the numbers of classes, such as {1: water, 2: forest}."},
    {0},
};

static const TwOption MODEL[] = {
    {"kind", TW_CHOICE, .fallback = "random-forest", .choices = "random-forest|bagged-trees|regularised-forest|boosted-trees|svm|elm|bagged-mars|threshold|onnx", .help = "The learner."},
    {"path", TW_PATH, .help = "A model.h5, or a network as an .onnx file, to apply in place of training one."},
    {"trees", TW_INTEGER, .least = 1, .greatest = 5000, .help = "How many trees, or splines."},
    {"sample_fraction", TW_NUMBER, TW_POSITIVE, .greatest = 1, .help = "The share of the training pixels that each tree is grown on."},
    {"max_rows", TW_INTEGER, .greatest = 1e9, .help = "The most pixels that a tree is grown on; 0 for no limit."},
    {"replace", TW_FLAG, .help = "Whether a tree's pixels are drawn with replacement."},
    {"min_gain", TW_NUMBER, .greatest = 1, .help = "The share of the root's deviance that a split must remove."},
    {"min_leaf", TW_INTEGER, .least = 1, .greatest = 1e8, .help = "The fewest pixels in a leaf."},
    {"min_split", TW_INTEGER, .least = 2, .greatest = 1e8, .help = "The fewest pixels in a node that is split."},
    {"max_depth", TW_INTEGER, .greatest = 1e6, .help = "The most splits from root to leaf; 0 for no limit."},
    {"features_per_split", TW_TEXT, .help = "How many features a split may choose from: a number, `all`, `third`, `sqrt`, or a multiple such as `2 sqrt` or `1/3 sqrt`."},
    {"criterion", TW_CHOICE, .fallback = "gini", .choices = "gini|entropy", .help = "The impurity of classes."},
    {"class_weights", TW_OPEN, .help = "`balanced`, or a weight for some classes by name, such as {debris: 3}."},
    {"learning_rate", TW_NUMBER, TW_POSITIVE, .greatest = 1, .help = "Of boosted trees."},
    {"penalty", TW_NUMBER, TW_POSITIVE, .greatest = 1, .help = "Of a regularised forest: the share of its gain that counts for a feature that no tree has used yet."},
    {"cost", TW_NUMBER, TW_POSITIVE, .greatest = 1e9, .help = "Of `svm` and `elm`: the weight of errors against that of smoothness."},
    {"gamma", TW_NUMBER, TW_POSITIVE, .greatest = 1e6, .help = "Of `svm`: the narrowness of its kernel, on standardised features. By default 1 / features."},
    {"units", TW_INTEGER, .least = 1, .greatest = 5000, .help = "The hidden units of `elm`, or the most terms of a spline."},
    {"activation", TW_CHOICE, .choices = TW_ACTIVATION_NAMES, .help = "Of `elm`."},
    {"degree", TW_INTEGER, .least = 1, .greatest = 5, .help = "Of `bagged-mars`: how many features one term may multiply."},
    {"threshold", TW_NUMBER, .help = "Of the kind `threshold`: divides the values above it from the rest. By default the best."},
    {"repeats", TW_INTEGER, .greatest = 100, .help = "Measures permutation importance, as the mean over this many models. By default once if `select` needs it or the model has no trees."},
    {"select", TW_TEXT, .help = "Keeps this many of the most important features, or `all`. With `forward`, adds them in order until accuracy stops rising."},
    {"per_epoch", TW_FLAG, .help = "Trains a model for each of `epochs`, on that epoch's reference."},
    {"correction", TW_FLAG, .fallback = "false", .help = "Undoes the pull of values towards the middle, at some cost in RMSE."},
    {0},
};

static const TwOption SAMPLE[] = {
    {"path", TW_PATH, TW_REQUIRED, .help = "Labelled points of a probability sample, as `tilewood draw` writes them."},
    {"field", TW_TEXT, .fallback = "reference", .help = "The column with the labels."},
    {"design", TW_CHOICE, .fallback = "drawn", .choices = "drawn|simple|stratified",
     .help = "`drawn` has the columns stratum and weight. `simple` is a simple random sample of the map, and `stratified` is one of each class of this map."},
    {"crs", TW_TEXT, .help = "The CRS of a file that has none."},
    {"epoch", TW_TEXT, .help = "Which of `epochs` the labels describe."},
    {0},
};

static const TwOption ZONES[] = {
    {"path", TW_PATH, .help = "Polygons to give totals for."},
    {"field", TW_TEXT, .help = "The column with their names."},
    {"layer", TW_TEXT, .help = "The layer of a file that has several."},
    {"threshold", TW_NUMBER, .help = "The area at or above this value is given too. For cover it is 30 by default."},
    {0},
};

static const TwOption VALIDATION[] = {
    {"holdout", TW_NUMBER, .fallback = "0.2", .greatest = 0.99, .help = "The share of the reference pixels that is kept out of training, at random."},
    {"split", TW_CHOICE, .fallback = "pixel", .choices = "pixel|polygon|group", .help = "What stays together on one side of the hold-out."},
    {"folds", TW_INTEGER, .fallback = "5", .greatest = 100, .help = "Of the spatial cross-validation; 0 turns it off."},
    {"block_size", TW_NUMBER, TW_POSITIVE, .greatest = 1e7, .help = "The side of its blocks in metres. By default the largest that gives 25 blocks."},
    {"group", TW_TEXT, .help = "A column of the reference, such as a site, to cross-validate by in place of blocks."},
    {"region", TW_PATH, .help = "Polygons. Reference inside them never trains the model, and judges it in place of blocks."},
    {"sample", TW_SECTION, .section = SAMPLE, .help = "Gives estimates of totals with 95 % intervals."},
    {0},
};

static const TwOption RULE[] = {
    {"class", TW_TEXT, .help = "What the pixels become: a class, a new name, or `nodata`."},
    {"from", TW_TEXT, TW_LIST, .help = "Only pixels of these classes. With no other condition, this merges them."},
    {"where", TW_TEXT, .help = "Only where this formula of layers holds, such as `ndsi > 0.4`."},
    {"inside", TW_PATH, .help = "Only inside these polygons."},
    {"field", TW_TEXT, .help = "Their column with the class of each, in place of `class`."},
    {"layer", TW_TEXT, .help = "The layer of a file that has several."},
    {0},
};

static const TwOption SHAPES[] = {
    {"path", TW_PATH, TW_REQUIRED, .help = "In any OGR format and CRS."},
    {"field", TW_TEXT, .help = "The column with their names."},
    {"layer", TW_TEXT, .help = "The layer of a file that has several."},
    {0},
};

static const TwOption OBJECTS[] = {
    {"class", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Pixels of these classes that touch along an edge are one object."},
    {"min_area", TW_NUMBER, .fallback = "0", .greatest = 1e15, .help = "In square metres. Smaller objects are left out."},
    {"basins", TW_SECTION, .section = SHAPES, .help = "Polygons that divide the objects."},
    {"elevation", TW_TEXT, TW_LIST, .help = "A band of heights in metres, for elevation, slope, aspect and hypsometry."},
    {"elevation_step", TW_LENGTH, .fallback = "100 m", .help = "Of the hypsometry."},
    {"shares", TW_TEXT, TW_LIST, .help = "Classes of the model, before any rules, to give each object's share of."},
    {"statistics", TW_TEXT, TW_LIST, .help = "Groups or bands to give each object's mean, standard deviation, minimum and maximum of."},
    {"distance_to", TW_SECTION, .section = SHAPES, .help = "Shapes, such as glaciers, to give the distance to the nearest of."},
    {"size_classes", TW_NUMBER, TW_LIST, "0.01, 0.05, 0.1, 0.5, 1, 5, 10", .greatest = 1e9, .help = "Where each but the first starts, in square kilometres."},
    {"inventory", TW_SECTION, .section = SHAPES, .help = "Existing outlines to measure agreement with."},
    {"reference", TW_SECTION, TW_LIST, .section = REFERENCE, .help = "Points or polygons with the type of some objects. It has the keys of `reference`."},
    {"model", TW_OPEN, .help = "Gives each object a type. It has the keys of `model`, and is a random forest by default."},
    {"buffer", TW_LENGTH, .fallback = "300 m", .help = "How much of an object's surroundings that model sees, up to 500 pixels."},
    {"epoch", TW_TEXT, .help = "Which of `epochs`. By default the last."},
    {0},
};

static const TwOption CHANGE[] = {
    {"method", TW_CHOICE, .fallback = "irmad", .choices = "irmad|ir-mad", .help = "Iteratively reweighted multivariate alteration detection."},
    {"before", TW_TEXT, TW_LIST, .help = "Groups or bands, or one of `epochs`. By default the first epoch."},
    {"after", TW_TEXT, TW_LIST, .help = "Likewise. By default the last epoch."},
    {"layers", TW_TEXT, TW_LIST, .help = "The groups or bands to compare between epochs. By default the features."},
    {"threshold", TW_TEXT, .fallback = "auto", .help = "`auto`, on chi-square; a number k, for the mean +/- k standard deviations of `variate`; or `best`, for the k that agrees best with the reference."},
    {"variate", TW_INTEGER, .least = 1, .greatest = 256, .help = "From 1, the least correlated. With `best` it is by default the one that agrees best."},
    {"reference", TW_SECTION, TW_LIST, .section = REFERENCE, .help = "Classes, of which 0 or `unchanged` is no change. It has the keys of `reference`."},
    {"passes", TW_INTEGER, .least = 1, .greatest = 1000, .help = "Stops after this many passes, each over every pixel. 1 is plain MAD."},
    {"tolerance", TW_NUMBER, .fallback = "1e-6", .least = 1e-12, .greatest = 0.1, .help = "It has converged once no correlation moves by this much."},
    {"min_area", TW_NUMBER, .greatest = 1e15, .help = "Of a spot in hidden_change.gpkg, in square metres. By default 10 pixels."},
    {0},
};

static const TwOption CHIPS[] = {
    {"size", TW_INTEGER, .fallback = "512", .least = 16, .greatest = 2048, .help = "In pixels. The hold-out is then whole chips."},
    {"negatives", TW_NUMBER, .fallback = "3", .greatest = 1e6, .help = "About the most chips of only the commonest class, for each of the others."},
    {"object_size", TW_INTEGER, .fallback = "224", .least = 16, .greatest = 1024, .help = "The pixels that each polygon of objects.reference and its buffer are resampled to."},
    {0},
};

static const TwOption REPORT[] = {
    {"title", TW_TEXT, .help = "The heading of the report."},
    {"detail", TW_NUMBER, TW_LIST, .help = "[x, y] or [longitude, latitude] of the map detail that compared settings are shown on. By default, where the most reference is."},
    {0},
};

const TwOption tw_job_options[] = {
    {"output", TW_PATH, TW_REQUIRED, .help = "The folder for the results."},
    {"series", TW_OPEN, .help = "A time series of imagery. Short for a layer named `metrics` with the operation `series`."},
    {"layers", TW_OPEN, .help = "Named groups of bands, each made by one operation."},
    {"features", TW_TEXT, TW_LIST, .help = "The groups, or bands (`group.band`), that the model sees. By default all."},
    {"region", TW_SECTION, TW_ALWAYS, .section = REGION, .help = "What to map, and on which grid. By default the extent and grid of the first input."},
    {"reference", TW_SECTION, TW_LIST, .section = REFERENCE, .help = "What the model learns from. Where sources overlap, the first counts."},
    {"max_samples", TW_INTEGER, .fallback = "3000000", .least = 10, .greatest = 1e8, .help = "More reference pixels than this are thinned at random."},
    {"samples_csv", TW_FLAG, .fallback = "false", .help = "Also writes the reference table as samples.csv."},
    {"model", TW_SECTION, TW_ALWAYS, .section = MODEL, .help = "The defaults of each kind are in docs/method.md."},
    {"validation", TW_SECTION, TW_ALWAYS, .section = VALIDATION, .help = "How accuracy is measured."},
    {"compare", TW_OPEN, TW_LIST, .help = "Keys with lists of values, or named `cases`. All are scored on the same pixels, and the best is mapped."},
    {"epochs", TW_TEXT, TW_LIST, .help = "Periods to map under one model. Each stands in for {epoch} in the paths and years of the layers."},
    {"harmonise", TW_TEXT, .fallback = "auto", .help = "Whether to put the features of all epochs on the scale of the reference's: true, false, or `auto` for all but those known to have its sensors. The name of an epoch chooses another scale."},
    {"rules", TW_SECTION, TW_LIST, .section = RULE, .help = "Change classes after the model, one rule after another."},
    {"sieve", TW_INTEGER, .greatest = 10000, .help = "After the rules, a patch of fewer pixels takes the class around it."},
    {"change", TW_SECTION, .section = CHANGE, .help = "Change between two groups or epochs. Needs no reference."},
    {"objects", TW_SECTION, .section = OBJECTS, .help = "Patches of a class as polygons, in objects.gpkg and objects.csv."},
    {"chips", TW_SECTION, .section = CHIPS, .help = "Has `tilewood sample` write chips to train networks on."},
    {"zones", TW_SECTION, TW_ALWAYS, .section = ZONES, .help = "Totals for polygons, in zones.csv and zones.gpkg."},
    {"report", TW_SECTION, TW_ALWAYS, .section = REPORT, .help = "report.html."},
    {"seed", TW_INTEGER, .fallback = "1", .greatest = 0x1p52, .help = "Fixes every random choice."},
    {"on_bad_input", TW_CHOICE, .fallback = "error", .choices = "error|skip", .help = "With `skip`, a damaged product is left out and recorded in the summary."},
    {"memory", TW_BYTES, .least = 0x1p27, .greatest = 0x1p50, .help = "Caps a rank's memory. Without it, imagery is read in pieces that fit 512 MB."},
    {"cache", TW_BYTES, .fallback = "2 GB", .help = "Disk for the features of sampled blocks, which then need not be read again for the map."},
    {0},
};
// clang-format on
