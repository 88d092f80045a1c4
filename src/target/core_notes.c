#include "target/core_notes.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/procfs.h>

static bool read_thread(struct core_notes *notes, const char *bytes, size_t size)
{
    struct elf_prstatus status;
    struct cpu registers;
    if (size != sizeof status)
        return false;
    memcpy(&status, bytes, sizeof status);
    cpu_take_note(&registers, NT_PRSTATUS,
                  (struct bytes){(const uint8_t *)status.pr_reg, sizeof status.pr_reg});
    struct thread_image image = {
        .tid = status.pr_pid,
        /* The thread that took the signal comes first. gcore gives the one by which it stopped the process.
         */
        .signal = !notes->threads.count && status.pr_cursig != SIGSTOP ? status.pr_cursig : 0,
    };
    VEC_PUSH(&notes->cpus, registers);
    VEC_PUSH(&notes->threads, image);
    return true;
}

static void read_vectors(struct core_notes *notes, const char *bytes, size_t size)
{
    if (!notes->threads.count || size != sizeof(struct vectors))
        return;
    struct thread_image *image = &notes->threads.items[notes->threads.count - 1];
    memcpy(&image->vectors, bytes, size);
    image->has_vectors = true;
}

static void read_process(struct core_notes *notes, const char *bytes, size_t size)
{
    struct elf_prpsinfo process;
    if (size != sizeof process)
        return;
    memcpy(&process, bytes, size);
    size_t length = strnlen(process.pr_psargs, sizeof process.pr_psargs);
    while (length && process.pr_psargs[length - 1] == ' ')
        length--;
    notes->pid = process.pr_pid;
    notes->uid = process.pr_uid;
    notes->command = strings_intern_bytes(&notes->strings, process.pr_psargs, length);
    notes->name = strings_intern_bytes(&notes->strings, process.pr_fname,
                                       strnlen(process.pr_fname, sizeof process.pr_fname));
}

static void read_auxiliary_vector(struct core_notes *notes, const char *bytes, size_t size)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        if (entry.a_type == AT_ENTRY)
            notes->entry = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            notes->vdso = entry.a_un.a_val;
    }
}

static bool read_files(struct core_notes *notes, const char *bytes, size_t size)
{
    struct {
        uint64_t count, page_size;
    } header;
    struct {
        uint64_t start, end, page;
    } entry;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (header.count > (size - sizeof header) / sizeof entry)
        return false;
    size_t name_at = sizeof header + header.count * sizeof entry;
    for (size_t i = 0; i < header.count; i++) {
        memcpy(&entry, bytes + sizeof header + i * sizeof entry, sizeof entry);
        if (!memchr(bytes + name_at, '\0', size - name_at) || entry.start >= entry.end)
            return false;
        VEC_PUSH(&notes->files, (struct region){.start = entry.start,
                                                .end = entry.end,
                                                .offset = entry.page * header.page_size,
                                                .path = strings_intern(&notes->strings, bytes + name_at)});
        name_at += strlen(bytes + name_at) + 1;
    }
    return true;
}

static bool read_note(struct core_notes *notes, uint32_t type, const char *bytes, size_t size)
{
    if (type == NT_PRSTATUS)
        return read_thread(notes, bytes, size);
    if (type == NT_FILE)
        return read_files(notes, bytes, size);
    if (type == NT_FPREGSET)
        read_vectors(notes, bytes, size);
    else if (type == NT_PRPSINFO)
        read_process(notes, bytes, size);
    else if (type == NT_AUXV)
        read_auxiliary_vector(notes, bytes, size);
    return true;
}

bool core_notes_read(struct core_notes *notes, const char *bytes, size_t size)
{
    static const char owner[] = "CORE", kernel[] = "LINUX";
    Elf64_Nhdr header;
    for (size_t at = 0; at + sizeof header <= size;) {
        memcpy(&header, bytes + at, sizeof header);
        size_t name_at = at + sizeof header,
               body_at = name_at + roundup((size_t)header.n_namesz, sizeof(Elf64_Word));
        if (body_at + header.n_descsz > size)
            return false;
        if (header.n_namesz == sizeof owner && memcmp(bytes + name_at, owner, sizeof owner) == 0 &&
            !read_note(notes, header.n_type, bytes + body_at, header.n_descsz))
            return false;
        if (header.n_namesz == sizeof kernel && memcmp(bytes + name_at, kernel, sizeof kernel) == 0 &&
            notes->cpus.count)
            cpu_take_note(&notes->cpus.items[notes->cpus.count - 1], header.n_type,
                          (struct bytes){(const uint8_t *)bytes + body_at, header.n_descsz});
        at = body_at + roundup((size_t)header.n_descsz, sizeof(Elf64_Word));
    }
    return true;
}

void core_notes_finish(struct core_notes *notes, const struct memory *memory)
{
    for (size_t i = 0; i < notes->threads.count; i++) {
        struct thread_image *image = &notes->threads.items[i];
        struct cpu *cpu = &notes->cpus.items[i];
        cpu_find_call(cpu, memory);
        int64_t failure = -cpu_result(cpu);
        bool in_wait = cpu_call(cpu) >= 0 &&
                       (failure == EINTR || (failure >= ERESTARTSYS && failure <= ERESTART_RESTARTBLOCK));
        image->state = in_wait ? STATE_ASLEEP : STATE_RUNNING;
        thread_image_set_registers(image, cpu, in_wait);
        /* A core file has only the name of the process. */
        snprintf(image->name, sizeof image->name, "%s", notes->name ? notes->name : "");
    }
}

void core_notes_deinit(struct core_notes *notes)
{
    VEC_FREE(&notes->cpus);
    VEC_FREE(&notes->threads);
    VEC_FREE(&notes->files);
    strings_deinit(&notes->strings);
}
