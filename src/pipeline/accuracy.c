#include "pipeline/accuracy.h"

#include "base/json.h"
#include "stats/accuracy.h"

#include <math.h>

json_t *tw_confusion_json(TwConfusion confusion, const json_t *classes)
{
    TwAgreement all = tw_agreement(confusion);
    json_t *matrix = json_array(), *each = json_array();
    TW_JSON_EACH (class, classes) {
        TwClassAgreement own = tw_class_agreement(confusion, class_index);
        json_t *row = json_array();
        for (size_t k = 0; k < confusion.class_count; k++)
            json_array_append_new(row,
                                  json_integer((json_int_t)confusion.counts[class_index * confusion.class_count + k]));
        json_array_append_new(matrix, row);
        json_array_append_new(each, json_pack("{sO sO so so so so}", "name", json_object_get(class, "name"), "code",
                                              json_object_get(class, "code"), "users", tw_json_real(own.users),
                                              "producers", tw_json_real(own.producers), "f1", tw_json_real(own.f1),
                                              "iou", tw_json_real(own.iou)));
    }
    return json_pack("{sI so so so so so}", "n", (json_int_t)all.n, "overall", tw_json_real(all.overall), "kappa",
                     tw_json_real(all.kappa), "mean_iou", tw_json_real(all.mean_iou), "confusion", matrix, "classes",
                     each);
}

json_t *tw_accuracy_json(const float *mapped, const float *reference, size_t count, const json_t *classes)
{
    if (classes) {
        TwConfusion confusion = tw_confusion(mapped, reference, count, json_array_size(classes));
        g_autofree uint64_t *counts = confusion.counts;
        return tw_confusion_json(confusion, classes);
    }
    TwAccuracy own = tw_accuracy(mapped, reference, count);
    return json_pack("{sI so so so so so}", "n", (json_int_t)own.n, "rmse", tw_json_real(own.rmse), "r",
                     tw_json_real(own.r), "p", tw_json_real(own.p), "bias", tw_json_real(own.bias), "mae",
                     tw_json_real(own.mae));
}

double tw_accuracy_loss(const json_t *accuracy)
{
    return tw_json_at(accuracy, "overall") ? 1 - tw_json_number(accuracy, "overall", -INFINITY)
                                           : tw_json_number(accuracy, "rmse", INFINITY);
}
