#include "symbols/jit_module.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "base/thread.h"
#include "runtimes/jit/files.h"
#include "target/proc.h"

#define MISS_INTERVAL_NS (20 * NS_PER_MS) /* between looks at the files for addresses that are in neither */

static const struct jit_runtime {
    const char *executable;
    const char *without_files,
        *behind; /* the advice when nothing has a name, and when the latest code has none */
} RUNTIMES[] = {
    {"node*", N_("JavaScript has no names; start node with --perf-basic-prof, and add --perf-prof for lines"),
     N_("the latest code has no names, since node holds back the end of its jitdump; add --perf-basic-prof")},
    {"beam*", N_("Erlang code has no names; start erl with +JPperf true"), NULL},
    {"java",
     N_("Java methods have no names; use java -XX:+PreserveFramePointer and `jcmd PID Compiler.perfmap`"),
     N_("the latest methods have no names; run `jcmd PID Compiler.perfmap` again")},
    {"*", N_("generated code has no names; have its runtime write a perf map or a jitdump"), NULL},
};

struct jit_module {
    const struct module *module;
    const struct jit_runtime *runtime;
    bool is_known; /* whether the process was still there to tell the next two */
    uid_t owner;
    time_t started_s;
    uint64_t start_ticks;
    bool has_ended; /* and its files have been read for the last time */

    pthread_mutex_t lock;
    struct strings pool;
    struct jit_file map, dump;
    uint64_t read_ns;
    uint64_t last_miss; /* an address, or 0 */
    uint32_t revision;
    const char *refusal;
};

static const struct jit_runtime *runtime_of(pid_t pid)
{
    char path[PATH_MAX];
    proc_read_link(path, "%d/exe", pid);
    size_t runtime = 0;
    while (!text_matches(RUNTIMES[runtime].executable, text_base_name(path)))
        runtime++;
    return &RUNTIMES[runtime];
}

struct jit_module *jit_module_create(const struct module *module)
{
    struct jit_module *self = xmalloc(sizeof *self);
    *self = (struct jit_module){
        .module = module, .runtime = runtime_of(module->pid), .lock = PTHREAD_MUTEX_INITIALIZER};
    self->map = jit_file_in(&self->pool);
    self->dump = jit_file_in(&self->pool);
    struct proc_status status;
    struct proc_stat stat;
    self->is_known =
        proc_read_status(module->pid, &status) && proc_read_stat(module->pid, module->pid, &stat);
    if (self->is_known) {
        self->owner = status.uid;
        self->start_ticks = stat.start_ticks;
        self->started_s = proc_started_s(&stat);
    }
    return self;
}

void jit_module_destroy(struct jit_module *self)
{
    if (!self)
        return;
    jit_file_deinit(&self->map);
    jit_file_deinit(&self->dump);
    strings_deinit(&self->pool);
    free(self);
}

/* Anyone may write to /tmp, and nobody removes the map of a process that has ended. */
static int open_map(struct jit_module *self)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", self->module->own_pid);
    int fd = open_regular_file(self->module->root_fd, path);
    struct stat status;
    self->refusal = NULL;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fd;
    if (status.st_uid != 0 && status.st_uid != geteuid() && !(self->is_known && status.st_uid == self->owner))
        self->refusal =
            strings_format(&self->pool, _("generated code has no names: %s belongs to another user"), path);
    if (self->refusal || status.st_mtime + START_SLACK_S < self->started_s)
        close_descriptor(&fd);
    return fd;
}

static void read_files(struct jit_module *self)
{
    if (self->has_ended)
        return;
    struct proc_stat stat;
    bool has_pid = proc_read_stat(self->module->pid, self->module->pid, &stat);
    bool is_another = has_pid && self->is_known && stat.start_ticks != self->start_ticks;
    self->has_ended = !has_pid || is_another;
    if (self->dump.fd < 0 && self->module->jitdump)
        self->dump.fd = open_regular_file(self->module->root_fd, self->module->jitdump);
    /* Opened anew each time, since it may have been replaced. */
    int map_fd = is_another ? -1 : open_map(self);
    if (map_fd >= 0) {
        close_descriptor(&self->map.fd);
        self->map.fd = map_fd;
    }
    self->revision += self->dump.fd >= 0 && jit_file_read_dump(&self->dump);
    self->revision += self->map.fd >= 0 && jit_file_read_map(&self->map);
    self->read_ns = clock_now_ns();
    if (self->has_ended)
        close_descriptor(&self->map.fd);
}

static const struct jit_piece *find_known(const struct jit_module *self, uint64_t address)
{
    const struct jit_piece *dumped = jit_code_find(&self->dump.code, address);
    const struct jit_piece *mapped = jit_code_find(&self->map.code, address);
    /* The dump says more, but is written through a buffer: where they differ, the map is the later. */
    return !mapped || (dumped && dumped->function.function == mapped->function.function) ? dumped : mapped;
}

static const struct jit_piece *find_piece(struct jit_module *self, uint64_t address)
{
    if (!find_known(self, address) && clock_now_ns() - self->read_ns > MISS_INTERVAL_NS)
        read_files(self);
    const struct jit_piece *piece = find_known(self, address);
    if (!piece)
        self->last_miss = address;
    return piece;
}

struct location jit_module_locate(struct jit_module *self, uint64_t address)
{
    LOCK_SCOPE(&self->lock);
    const struct jit_piece *piece = find_piece(self, address);
    /* Nothing tells where a function without a name ends, so all of them share a row. */
    struct location location = {.function = self->module->path, .file = "", .function_file = ""};
    if (piece)
        location = piece->function;
    for (size_t i = 0; piece && i < piece->span_count; i++) {
        const struct code_span *span = &self->dump.code.spans.items[piece->first_span + i];
        if (span->address > address)
            break;
        location.file = span->file;
        location.line = span->line;
    }
    return location;
}

static bool read_code(const struct jit_file *dump, const struct jit_piece *piece, struct code *code)
{
    *code = (struct code){
        .function = piece->function.function, .address = piece->start, .machine = ARCH_ELF_MACHINE};
    VEC_RESIZE(&code->bytes, piece->size);
    if (pread(dump->fd, code->bytes.items, piece->size, (off_t)piece->bytes_offset) != (ssize_t)piece->size) {
        code_deinit(code);
        return false;
    }
    if (piece->span_count)
        VEC_APPEND(&code->spans, dump->code.spans.items + piece->first_span, piece->span_count);
    return true;
}

bool jit_module_code(struct jit_module *self, uint64_t address, struct code *code)
{
    LOCK_SCOPE(&self->lock);
    const struct jit_piece *piece = find_piece(self, address);
    return piece && piece->bytes_offset && read_code(&self->dump, piece, code);
}

struct symbols_status jit_module_status(struct jit_module *self)
{
    LOCK_SCOPE(&self->lock);
    read_files(self);
    struct symbols_status status = {.revision = self->revision, .has_lines = self->dump.code.spans.count};
    if (!self->map.code.pieces.count && !self->dump.code.pieces.count)
        status.note = self->refusal ? self->refusal : _(self->runtime->without_files);
    else if (self->last_miss && self->runtime->behind && !find_known(self, self->last_miss))
        status.note = _(self->runtime->behind);
    return status;
}
