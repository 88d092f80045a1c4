/* What went wrong in the sampling, as notes of the profile. */
#pragma once

#include "profile/profile.h"
#include "sampler/feed.h"
#include "sampler/options.h"

void troubles_note(struct profile *profile, const struct sampler_progress *progress, enum engine asked,
                   bool has_leak_sanitizer);
void troubles_note_kernel(struct profile *profile, const struct sampler_progress *progress);
