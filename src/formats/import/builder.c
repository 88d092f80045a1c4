#include "formats/import/builder.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/contents.h"

struct imported_module {
    uint64_t hash;
    module_id id;
};

void builder_init(struct builder *builder, struct reading *reading, const char *format)
{
    *builder = (struct builder){
        .reading = reading,
        .facts = {.command = reading->name,
                  .engine = format,
                  .untimed = true,
                  .quantity = QUANTITY_SAMPLES,
                  .unit = UNIT_COUNT},
        .modules = DICT_OF(struct imported_module, id),
    };
}

void builder_deinit(struct builder *builder)
{
    VEC_FREE(&builder->stack);
    dict_deinit(&builder->modules);
}

static bool is_executable(const char *path)
{
    const char *name = text_base_name(path);
    return name[0] != '[' && !strstr(name, ".so") && !strstr(name, ".ko") && !strstr(name, "vmlinux");
}

module_id builder_module(struct builder *builder, const char *path, const char *build_id)
{
    bool added;
    uint64_t hash = text_hash(path, text_hash(build_id, 0));
    struct imported_module *known = dict_put(&builder->modules, &hash, &added);
    /* Lines are missing from an import because its tool left them out: no debug package would bring them. */
    if (added)
        known->id = profile_put_module(builder->reading->profile,
                                       &(struct profile_module){path, build_id, is_executable(path), true, "",
                                                                builder->reading->rights});
    return known->id;
}

/* A small address is one within the module's file; a large one is where the code happened to be loaded. */
static char *name_for_address(const struct profile *profile, module_id module, uint64_t address)
{
    const char *name = text_base_name(profile_module(profile, module)->path);
    if (!address)
        return xstrdup("[unknown]");
    return *name && address <= UINT32_MAX ? xasprintf("%s+0x%jx", name, address)
                                          : xasprintf("0x%jx", address);
}

frame_id builder_frame(struct builder *builder, module_id module, uint64_t address,
                       const struct location *chain, size_t length)
{
    struct profile *profile = builder->reading->profile;
    struct location whole[MAX_INLINE_DEPTH];
    AUTO_FREE char *nameless = NULL;
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        struct location location = chain[i];
        if (!*location.function)
            location.function = nameless = nameless ? nameless : name_for_address(profile, module, address);
        if (!location.file || !*location.file || !location.line)
            location = (struct location){location.function, .file = ""};
        location.function_file = location.function_file ? location.function_file : "";
        hash = text_hash(location.file, text_hash(location.function, hash) + location.line);
        whole[i] = location;
    }
    bool added;
    frame_id id =
        profile_put_frame(profile, &(struct profile_frame){hash | IMPORT_ADDRESS_BIT, module, 0}, &added);
    if (added)
        profile_name_frame(profile, id, whole, length);
    return id;
}

thread_id builder_thread(struct builder *builder, int32_t pid, int32_t tid, const char *name)
{
    /* Without a thread id, only the name tells threads apart. */
    struct profile_thread thread = {
        .pid = pid, .tid = tid, .start = tid ? 0 : text_hash(name, 0), .name = name};
    return profile_put_thread(builder->reading->profile, &thread);
}

void builder_publish(struct builder *builder)
{
    merge_facts(&builder->merge, builder->reading, &builder->facts);
}

bool builder_add(struct builder *builder, struct sample sample)
{
    if (sample.time_ns > READER_MAX_NS || sample.weight_ns > READER_MAX_NS - builder->weight_ns)
        return false;
    if (!builder->merge.placed)
        builder_publish(builder);
    builder->weight_ns += sample.weight_ns;
    builder->has_samples = true;

    frame_id unknown;
    sample.time_ns += builder->merge.offset_ns;
    sample.frames = builder->stack.items;
    sample.depth = MIN(builder->stack.count, READER_MAX_DEPTH);
    sample.cut |= sample.depth < builder->stack.count || !sample.depth;
    if (!sample.depth) {
        unknown =
            builder_frame(builder, builder_module(builder, "", ""), 0, &(struct location){.function = ""}, 1);
        sample.frames = &unknown;
        sample.depth = 1;
    }
    profile_add_sample(builder->reading->profile, &sample);
    return true;
}
