/* The c-factor of Roy et al. (2016), which adjusts reflectance to a nadir view under the same sun. For *.simd.c.
 *
 * Sine and arc cosine are polynomials, because libm's results vary with the processor. */
#pragma once

#include "base/simd.h"
#include "layers/metrics.h"

#define TW_PI 3.14159265358979F

/* For -pi/2 to pi/2: Taylor's series to the 13th power. */
TW_INLINE TwF32 tw_sine(TwF32 x)
{
    TwF32 square = x * x, sum = tw_f32(1.0F / 6227020800.0F);
    sum = sum * square - 1.0F / 39916800.0F;
    sum = sum * square + 1.0F / 362880.0F;
    sum = sum * square - 1.0F / 5040.0F;
    sum = sum * square + 1.0F / 120.0F;
    sum = sum * square - 1.0F / 6.0F;
    return x + x * square * sum;
}

/* Abramowitz and Stegun 4.4.46. */
TW_INLINE TwF32 tw_arc_cosine(TwF32 x)
{
    TwF32 size = tw_abs(x), sum = tw_f32(-0.0012624911F);
    sum = sum * size + 0.0066700901F;
    sum = sum * size - 0.0170881256F;
    sum = sum * size + 0.0308918810F;
    sum = sum * size - 0.0501743046F;
    sum = sum * size + 0.0889789874F;
    sum = sum * size - 0.2145988016F;
    sum = sum * size + 1.5707963050F;
    TwF32 angle = sum * tw_sqrt(1 - size);
    return TW_SELECT(x < 0, TW_PI - angle, angle);
}

typedef struct {
    TwF32 sine, cosine, secant;
} TwZenith;

/* Ross-Thick and Li-Sparse-Reciprocal. */
typedef struct {
    TwF32 volume, geometry;
} TwBrdfKernels;

TW_INLINE TwZenith tw_zenith(TwF32 degrees)
{
    TwF32 radians = degrees * (TW_PI / 180), cosine = tw_sine(TW_PI / 2 - radians);
    return (TwZenith){tw_sine(radians), cosine, 1 / cosine};
}

/* The square of the sine of half the relative azimuth, which is -540 to 540 degrees. */
TW_INLINE TwF32 tw_haversine(TwF32 degrees)
{
    degrees = tw_abs(degrees);
    degrees = TW_SELECT(degrees > 180, degrees - 360, degrees);
    TwF32 sine = tw_sine(degrees * (TW_PI / 360));
    return sine * sine;
}

/* `phase` is the angle between the sun and the view, and `distance` that between the centres of their shadows. */
TW_INLINE TwBrdfKernels tw_brdf_kernels(TwZenith sun, TwZenith view, TwF32 phase, TwF32 cos_phase, TwF32 sin_phase,
                                        TwF32 distance)
{
    TwF32 path = sun.secant + view.secant, cos_t = tw_min_f32(2 * distance / path, tw_f32(1));
    TwF32 overlap = (tw_arc_cosine(cos_t) - tw_sqrt(1 - cos_t * cos_t) * cos_t) * path * (1 / TW_PI);
    return (TwBrdfKernels){((TW_PI / 2 - phase) * cos_phase + sin_phase) / (sun.cosine + view.cosine) - TW_PI / 4,
                           overlap - path + (1 + cos_phase) * sun.secant * view.secant * 0.5F};
}

typedef struct {
    TwBrdfKernels nadir, observed;
} TwViewing;

/* `angles` are in degrees, in the order of TwAngle. */
TW_INLINE TwViewing tw_viewing(const TwF32 angles[TW_ANGLES])
{
    TwZenith sun = tw_zenith(angles[TW_SOLAR_ZENITH]), overhead = {tw_f32(0), tw_f32(1), tw_f32(1)};
    TwF32 haversine = tw_haversine(angles[TW_SOLAR_AZIMUTH] - angles[TW_VIEW_AZIMUTH]);
    TwZenith view = tw_zenith(angles[TW_VIEW_ZENITH]);
    TwF32 cos_phase = tw_clamp(sun.cosine * view.cosine + sun.sine * view.sine * (1 - 2 * haversine), -1, 1);
    TwF32 tan_sun = sun.sine * sun.secant, tan_view = view.sine * view.secant, tangents = tan_sun * tan_view;
    TwF32 distance2 = (tan_sun - tan_view) * (tan_sun - tan_view) + 4 * tangents * haversine;
    TwF32 cross2 = tangents * tangents * 4 * haversine * tw_abs(1 - haversine);
    return (TwViewing){
        tw_brdf_kernels(sun, overhead, angles[TW_SOLAR_ZENITH] * (TW_PI / 180), sun.cosine, sun.sine, tan_sun),
        tw_brdf_kernels(sun, view, tw_arc_cosine(cos_phase), cos_phase, tw_sqrt(1 - cos_phase * cos_phase),
                        tw_sqrt(distance2 + cross2))};
}

TW_INLINE TwF32 tw_c_factor(const TwBrdf *brdf, const TwViewing *viewing)
{
    return (brdf->isotropic + brdf->volume * viewing->nadir.volume + brdf->geometry * viewing->nadir.geometry) /
           (brdf->isotropic + brdf->volume * viewing->observed.volume + brdf->geometry * viewing->observed.geometry);
}
