#include "target/kernel.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/ranges.h"
#include "base/text.h"
#include "target/proc.h"

enum {
    LARGEST_FUNCTION = 1 << 17
};

struct kernel_symbols {
    range_table functions; /* to their places in `names` */
    VEC(char) names;
};

/* A compiler's suffix, as in "do_fault.isra.0", is no part of it. */
static size_t name_length(const char *name)
{
    return strcspn(name, ".+ \t\n");
}

struct kernel_symbols *kernel_symbols_read(void)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
    FILE *list = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; list && getline(&line, &size, list) > 0;) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        if (!address || strlen(rest) < sizeof " t " || !strchr("tTwW", rest[1]))
            continue;
        rest += strlen(" t ");
        ranges_add(&symbols->functions, address, address + LARGEST_FUNCTION, symbols->names.count);
        VEC_APPEND(&symbols->names, rest, name_length(rest));
        VEC_PUSH(&symbols->names, '\0');
    }
    if (list)
        fclose(list);
    ranges_sort(&symbols->functions);
    if (symbols->functions.count)
        return symbols;
    kernel_symbols_destroy(symbols);
    return NULL;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    VEC_FREE(&symbols->functions);
    VEC_FREE(&symbols->names);
    free(symbols);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
    const struct address_range *function = ranges_find(&symbols->functions, address);
    return function ? symbols->names.items + function->value : NULL;
}

/* A line reads "[<0>] vfs_read+0x9c/0x340". */
bool kernel_read_stack(pid_t tid, char names[KERNEL_STACK_SIZE])
{
    if (proc_read(names, KERNEL_STACK_SIZE, "%d/stack", tid) <= 0)
        return false;
    char *end = names;
    for (const char *name = names; (name = strstr(name, "] "));) {
        name += strlen("] ");
        size_t length = name_length(name);
        memmove(end, name, length);
        end += length;
        *end++ = '\n';
        name += length;
    }
    *end = '\0';
    return true;
}

bool kernel_read_wait(pid_t tid, char name[KERNEL_NAME_SIZE])
{
    bool is_known = proc_read(name, KERNEL_NAME_SIZE, "%d/wchan", tid) > (ssize_t)strlen("0");
    name[is_known ? name_length(name) : 0] = '\0';
    return is_known;
}

enum kernel_work kernel_work_of_wait(const char *function, bool is_in_call)
{
    static const struct {
        enum kernel_work work;
        const char *functions;
    } waits[] = {
        {KERNEL_JOURNAL, "@(*jbd2_*|wait_transaction_*|do_get_write_access|xlog_*|xfs_log_force*|"
                         "btrfs_commit_transaction|btrfs_sync_log|wait_for_commit|wait_current_trans)"},
        {KERNEL_WRITEBACK, "@(balance_dirty_pages*|wb_wait_for_completion)"},
        {KERNEL_DISK, "*(_)@(folio_wait_*|folio_lock*|wait_on_page_*|lock_page*|wait_on_buffer|lock_buffer|"
                      "submit_bio*|blk_*|blkdev_*|rq_qos_wait|io_schedule*|iomap_dio_rw|*blockdev_direct_IO|"
                      "xfs_buf_iowait)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
        if (fnmatch(waits[i].functions, function, FNM_EXTMATCH) == 0)
            return is_in_call ? waits[i].work : KERNEL_PAGE_IN;
    return is_in_call ? KERNEL_NOTHING : KERNEL_FAULT;
}
