/* The rule for any address of a module: from a cache, which is filled from the module's tables and, where
 * it has none, from its code. */
#pragma once

#include "base/dict.h"
#include "base/vec.h"
#include "elf/eh_frame.h"
#include "elf/module.h"
#include "unwind/explore.h"

enum {
    RULE_SET_BITS = 14,
    RULE_WAYS = 2, /* the two entries of a set share a line of the processor's cache */
};

/* An address of a module, and whether it is a return address: the key of all that is known of a frame. */
struct site {
    uint64_t address;
    uint32_t kind; /* never 0 */
} __attribute__((packed));

static inline struct site site_of(const struct module *module, uint64_t address, bool is_return)
{
    return (struct site){address, (module->index + 1) << 1 | is_return};
}

struct cached_rule {
    struct site site;
    struct rule rule;
};

struct rules {
    struct cached_rule (*cache)[RULE_WAYS];
    VEC(struct module_tables *) tables; /* by the module's index */
    struct dict explored, reached;      /* what took reading code to find, and so is not left to the cache */
    struct decoder *decoder;
    struct explorer *explorer;
    const char *const *debug_dirs;
    size_t debug_dir_count;
    bool may_wait; /* for tables that are being loaded */
};

void rules_init(struct rules *rules);
void rules_deinit(struct rules *rules);

static inline struct cached_rule *rules_set_of(const struct rules *rules, struct site site)
{
    uint64_t hash = (site.address + ((uint64_t)site.kind << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return rules->cache[hash >> (64 - RULE_SET_BITS)];
}

const struct rule *rules_fill(struct rules *rules, const struct module *module, uint64_t address,
                              bool is_return);

/* Valid until the next call. */
static inline const struct rule *rules_find(struct rules *rules, const struct module *module,
                                            uint64_t address, bool is_return)
{
    struct site site = site_of(module, address, is_return);
    const struct cached_rule *set = rules_set_of(rules, site);
    for (const struct cached_rule *entry = set; entry < set + RULE_WAYS; entry++)
        if (entry->site.address == address && entry->site.kind == site.kind)
            return &entry->rule;
    return rules_fill(rules, module, address, is_return);
}

/* The segment of code that holds `address`; empty if there is none. */
struct machine_code rules_code(struct rules *rules, const struct module *module, uint64_t address);

/* The file's bytes from `address` to the end of their segment. */
struct bytes rules_loaded(struct rules *rules, const struct module *module, uint64_t address);

const struct eh_header *rules_eh_header(struct rules *rules, const struct module *module);

/* Of the entry of .eh_frame that covers `address`; empty if there is none. */
struct address_range rules_function_bounds(struct rules *rules, const struct module *module,
                                           uint64_t address);

bool rules_is_in_plt(struct rules *rules, const struct module *module, uint64_t address);

/* The rule that the code at `address` implies, whatever the tables say. */
struct rule rules_from_code(struct rules *rules, const struct module *module, uint64_t address,
                            bool is_return);

/* As explore_from_entry. */
enum reach rules_reach(struct rules *rules, const struct module *module, uint64_t entry, uint64_t address,
                       struct rule *rule);
