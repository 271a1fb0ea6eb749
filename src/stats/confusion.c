#include "stats/confusion.h"

#include <glib.h>
#include <math.h>

TwConfusion tw_confusion(const float *mapped, const float *reference, size_t count, size_t class_count)
{
    TwConfusion confusion = {class_count, g_new0(uint64_t, class_count * class_count)};
    for (size_t i = 0; i < count; i++)
        if (!isnan(mapped[i]))
            confusion.counts[(size_t)mapped[i] * class_count + (size_t)reference[i]]++;
    return confusion;
}

typedef struct {
    double right, mapped, reference;
} Margins;

static Margins margins(TwConfusion confusion, size_t class)
{
    size_t count = confusion.class_count;
    Margins own = {(double)confusion.counts[class * count + class], 0, 0};
    for (size_t other = 0; other < count; other++) {
        own.mapped += (double)confusion.counts[class * count + other];
        own.reference += (double)confusion.counts[other * count + class];
    }
    return own;
}

TwClassAgreement tw_class_agreement(TwConfusion confusion, size_t class)
{
    Margins own = margins(confusion, class);
    return (TwClassAgreement){own.right / own.mapped, own.right / own.reference,
                              2 * own.right / (own.mapped + own.reference),
                              own.right / (own.mapped + own.reference - own.right)};
}

TwAgreement tw_agreement(TwConfusion confusion)
{
    double n = 0, right = 0, by_chance = 0, ious = 0, present = 0;
    for (size_t class = 0; class < confusion.class_count; class ++) {
        Margins own = margins(confusion, class);
        n += own.mapped;
        right += own.right;
        by_chance += own.mapped * own.reference;
        present += own.mapped + own.reference > 0;
        ious += own.right > 0 ? tw_class_agreement(confusion, class).iou : 0;
    }
    return (TwAgreement){(uint64_t)n, right / n, (right * n - by_chance) / (n * n - by_chance), ious / present};
}
