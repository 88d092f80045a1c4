/* Writes recordings (doc/format.md). A recorder takes the tables from a profile and the samples from its
 * caller, so the profile need keep none. It belongs to the thread that writes the profile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "profile/profile.h"

/* The caller puts code and sources into the profile; the recorder reads no other file. */
struct recorder_options {
    bool with_source; /* write the profile's source files */
    bool with_values; /* write the snapshots' arguments */
};

struct recorder;

/* Refuses a bad path (see output_open) or a terminal at once, but changes no file that is there.
 * The profile must outlive the recorder. */
MUST_USE struct error *recorder_create(const char *path, struct profile *profile,
                                       const struct recorder_options *options, struct recorder **recorder);

/* Call it when the first target has been attached or started: `pid` is for %p, and an earlier file is
 * replaced now. Until then samples are kept back and a flush does nothing. Later calls do nothing. */
MUST_USE struct error *recorder_begin(struct recorder *recorder, pid_t pid);

/* Before any sample: the recording is to begin at this time of the profile's, which becomes its 0. */
void recorder_skip_to(struct recorder *recorder, uint64_t from_ns);

/* As profile_add_sample and profile_add_snapshot. They never wait. */
void recorder_add_sample(struct recorder *recorder, const struct sample *sample);
void recorder_add_snapshot(struct recorder *recorder, const struct sample *sample,
                           const struct snapshot_arguments *arguments, size_t count);

/* Writes what is new or has changed in the profile, then the samples since the last time. Call it about twice
 * a second, with the facts up to date and every frame named. It waits while a pipe is full. After an error,
 * what was written before stays readable and nothing more is written. */
MUST_USE struct error *recorder_flush(struct recorder *recorder);

/* Flushes, marks the recording as whole, and closes the file. Does nothing if the recorder never began. */
MUST_USE struct error *recorder_finish(struct recorder *recorder);

/* Takes NULL too. Without recorder_finish the file reads as one that was cut short. */
void recorder_destroy(struct recorder *recorder);

uint64_t recorder_bytes(const struct recorder *recorder);

/* The name of the file, for messages: see output_name. It holds until the recorder begins or is destroyed. */
const char *recorder_name(const struct recorder *recorder);

/* Writes all of a profile, with the samples that it holds. */
MUST_USE struct error *recording_save(struct profile *profile, const char *path,
                                      const struct recorder_options *options);
