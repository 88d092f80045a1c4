/* A HotSpot virtual machine, as the files of this folder share it. It publishes the offsets of its own
 * structures, for debuggers. */
#pragma once

#include "arch/generated.h"
#include "base/clock.h"
#include "base/dict.h"
#include "base/phrase.h"
#include "runtimes/interpreter.h"

/* What is read from those tables. An entry has had each of its names in some version. MAYBE marks those that
 * only some versions have. */
#define HOTSPOT_ENTRIES(ALWAYS, MAYBE) \
    ALWAYS(version, "Abstract_VM_Version::_vm_major_version") \
    ALWAYS(heap, "Universe::_collectedHeap") \
    ALWAYS(heap_collections, "CollectedHeap::_total_collections") \
    ALWAYS(code_start, "CodeCache::_low_bound") \
    ALWAYS(code_end, "CodeCache::_high_bound") \
    ALWAYS(code_heaps, "CodeCache::_heaps") \
    ALWAYS(list_length, "GrowableArrayBase::_len") \
    ALWAYS(list_items, "GrowableArray<int>::_data") \
    ALWAYS(heap_code, "CodeHeap::_memory") \
    ALWAYS(heap_segments, "CodeHeap::_segmap") \
    ALWAYS(heap_shift, "CodeHeap::_log2_segment_size") \
    ALWAYS(space_start, "VirtualSpace::_low") \
    ALWAYS(space_end, "VirtualSpace::_high") \
    ALWAYS(block_size, "HeapBlock") \
    ALWAYS(block_is_used, "HeapBlock::Header::_used") \
    ALWAYS(interpreter, "AbstractInterpreter::_code") \
    ALWAYS(queue_start, "StubQueue::_stub_buffer") \
    ALWAYS(queue_size, "StubQueue::_buffer_limit") \
    ALWAYS(codelet_size, "InterpreterCodelet::_size") \
    ALWAYS(codelet_bytecode, "InterpreterCodelet::_bytecode") \
    ALWAYS(call_stub_return, "StubRoutines::_call_stub_return_address") \
    ALWAYS(blob_name, "CodeBlob::_name") \
    ALWAYS(blob_size, "CodeBlob::_size") \
    ALWAYS(blob_frame_words, "CodeBlob::_frame_size") \
    ALWAYS(blob_code, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
    ALWAYS(blob_data, "CodeBlob::_data_offset") \
    MAYBE(blob_mutable_data, "CodeBlob::_mutable_data") \
    MAYBE(blob_relocation_size, "CodeBlob::_relocation_size") \
    ALWAYS(compiled_method, "CompiledMethod::_method", "nmethod::_method") \
    ALWAYS(compiled_id, "nmethod::_compile_id") \
    ALWAYS(compiled_entry, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset") \
    ALWAYS(compiled_stubs, "nmethod::_stub_offset") \
    ALWAYS(compiled_deopt, "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset") \
    ALWAYS(compiled_handle_deopt, "CompiledMethod::_deopt_mh_handler_begin", \
           "nmethod::_deopt_mh_handler_offset") \
    ALWAYS(compiled_original_pc, "nmethod::_orig_pc_offset") \
    MAYBE(compiled_constant_data, "nmethod::_immutable_data") \
    ALWAYS(compiled_points, "nmethod::_scopes_pcs_offset") \
    ALWAYS(compiled_points_end, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset") \
    ALWAYS(compiled_scopes, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset") \
    MAYBE(compiled_metadata, "nmethod::_metadata_offset") \
    ALWAYS(point_size, "PcDesc") \
    ALWAYS(point_offset, "PcDesc::_pc_offset") \
    ALWAYS(point_scope, "PcDesc::_scope_decode_offset") \
    ALWAYS(method_body, "Method::_constMethod") \
    ALWAYS(body_size, "ConstMethod") \
    ALWAYS(body_pool, "ConstMethod::_constants") \
    ALWAYS(body_code_size, "ConstMethod::_code_size") \
    ALWAYS(body_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
    ALWAYS(body_has_lines, "ConstMethod::_has_linenumber_table", \
           "ConstMethodFlags::_misc_has_linenumber_table") \
    ALWAYS(body_name, "ConstMethod::_name_index") \
    ALWAYS(pool_size, "ConstantPool") \
    ALWAYS(pool_length, "ConstantPool::_length") \
    ALWAYS(pool_class, "ConstantPool::_pool_holder") \
    ALWAYS(pool_file, "ConstantPool::_source_file_name_index") \
    ALWAYS(pool_cache, "ConstantPool::_cache") \
    ALWAYS(cache_pool, "ConstantPoolCache::_constant_pool") \
    ALWAYS(symbol_length, "Symbol::_length") \
    ALWAYS(symbol_text, "Symbol::_body") \
    ALWAYS(class_name, "Klass::_name") \
    ALWAYS(class_super, "Klass::_super") \
    ALWAYS(class_mirror, "Klass::_java_mirror") \
    ALWAYS(class_layout, "Klass::_layout_helper") \
    ALWAYS(class_pool, "InstanceKlass::_constants") \
    ALWAYS(class_fields, "InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream") \
    MAYBE(class_field_count, "InstanceKlass::_java_fields_count") \
    ALWAYS(array_items, "Array<u1>::_data") \
    ALWAYS(mirror_class, "java_lang_Class::_klass_offset") \
    ALWAYS(object_class, "oopDesc::_metadata._klass") \
    MAYBE(mark_class_shift, "markWord::klass_shift") \
    ALWAYS(reference_base, "CompressedOops::_narrow_oop._base", "CompressedOops::_base") \
    ALWAYS(reference_shift, "CompressedOops::_narrow_oop._shift", "CompressedOops::_shift") \
    ALWAYS(class_base, "CompressedKlassPointers::_narrow_klass._base", "CompressedKlassPointers::_base") \
    ALWAYS(class_shift, "CompressedKlassPointers::_narrow_klass._shift", "CompressedKlassPointers::_shift") \
    ALWAYS(has_short_references, "UseCompressedOops") \
    ALWAYS(has_short_classes, "UseCompressedClassPointers") \
    MAYBE(has_short_headers, "UseCompactObjectHeaders") \
    MAYBE(has_zgc, "UseZGC") \
    MAYBE(has_generations, "ZGenerational") \
    ALWAYS(threads, "ThreadsSMRSupport::_java_thread_list") \
    ALWAYS(threads_length, "ThreadsList::_length") \
    ALWAYS(threads_items, "ThreadsList::_threads") \
    ALWAYS(thread_system, "JavaThread::_osthread", "Thread::_osthread") \
    ALWAYS(system_id, "OSThread::_thread_id") \
    ALWAYS(thread_phase, "JavaThread::_terminated") \
    ALWAYS(phase_is_living, "JavaThread::_not_terminated") \
    ALWAYS(phase_is_exiting, "JavaThread::_thread_exiting") \
    ALWAYS(thread_object, "JavaThread::_threadObj") \
    MAYBE(thread_virtual_object, "JavaThread::_vthread") \
    ALWAYS(thread_stack_base, "JavaThread::_stack_base") \
    ALWAYS(thread_stack_size, "JavaThread::_stack_size") \
    ALWAYS(thread_anchor, "JavaThread::_anchor") \
    ALWAYS(anchor_fp, "JavaFrameAnchor::_last_Java_fp") \
    ALWAYS(thread_monitor, "JavaThread::_current_pending_monitor") \
    ALWAYS(thread_awaited_monitor, "JavaThread::_current_waiting_monitor") \
    MAYBE(thread_owner_id, "JavaThread::_monitor_owner_id") \
    MAYBE(thread_locks, "JavaThread::_lock_stack") \
    MAYBE(locks_end, "LockStack::_top") \
    MAYBE(locks_items, "LockStack::_base[0]") \
    ALWAYS(monitor_object, "ObjectMonitor::_object") \
    ALWAYS(monitor_owner, "ObjectMonitor::_owner") \
    MAYBE(monitor_stack_locker, "ObjectMonitor::_stack_locker")

struct hotspot_entry {
    uint64_t at;   /* a field's offset, a variable's address, a type's size or a constant */
    uint32_t size; /* 0 if the version has none */
};

struct hotspot_layout {
#define DECLARE(name, ...) struct hotspot_entry name;
    HOTSPOT_ENTRIES(DECLARE, DECLARE)
#undef DECLARE
};

enum {
    FIRST_JAVA = 17,
    LAST_JAVA = 25,
};

/* What a thread was in is freed only by a later collection. But for two things, which take longer than this:
 * a class that is redefined, and the code that Java 17 sweeps away. */
#define METHOD_TRUST_NS NS_PER_S
#define CODE_TRUST_NS (50 * NS_PER_MS)

/* Where the VM's own functions and variables are, if its symbols tell. */
struct hotspot_symbols {
    struct hotspot_function {
        struct address_span span;
        enum {
            COLLECTS,
            OPERATES,  /* it waits for an operation of the VM, which may be a collection */
            ALLOCATES, /* so any such operation is one */
            CONTENDS,  /* for a lock that a collection may hold */
        } deed;
    } functions[32];
    size_t function_count;
    uint64_t operation;
    struct address_span collections[64]; /* the tables of virtual functions of such operations */
    size_t collection_count;
};

struct hotspot {
    struct interpreter base;
    struct hotspot_layout at;
    struct hotspot_symbols symbols;
    unsigned version;
    struct address_span code, interpreter;
    struct address_span locking; /* the interpreter's code for `monitorenter`, once it has been needed */
    uint64_t call_stub_return;
    uint64_t now_ns, bounded_ns;        /* when those were read */
    uint64_t collections, collected_ns; /* their count, and when it was seen to change */

    struct dict sites;                /* code.c */
    VEC(struct script_frame) inlined; /* of the sites */
    struct dict methods, places;      /* methods.c */
    struct dict classes;              /* objects.c */
    VEC(struct java_field) fields;    /* of the classes */
    struct dict threads;              /* threads.c */
    struct dict clues, lock_names;    /* locks.c */
};

/* 0 if it cannot be read. A variable has no `base`. */
static inline uint64_t hotspot_read(const struct hotspot *vm, uint64_t base, struct hotspot_entry entry)
{
    uint64_t value = 0;
    return memory_read(vm->base.memory, base + entry.at, &value, entry.size) ? value : 0;
}

#define GET(vm, base, entry) hotspot_read(vm, base, (vm)->at.entry)

static inline bool hotspot_trusts(const struct hotspot *vm, uint64_t checked_ns, uint64_t trust_ns)
{
    return checked_ns >= vm->collected_ns && vm->now_ns - checked_ns < trust_ns;
}

/* layout.c: false unless it has all that every version has. */
bool hotspot_read_layout(struct hotspot *vm, const struct elf_file *file);

/* methods.c */

struct java_method {
    uint64_t address;
    uint64_t stamp, checked_ns;
    uint64_t class;
    struct address_span code;
    bool has_lines, is_hidden;
    struct location location; /* without a line */
};

/* NULL unless a method is there. It holds until the next call. */
const struct java_method *hotspot_method(struct hotspot *vm, uint64_t address);

/* Of the bytecode at `index`, or of no line if that is negative. The record is the method's class. */
struct script_frame hotspot_frame(struct hotspot *vm, const struct java_method *method, int64_t index);

/* From one of the VM's streams of small numbers. */
uint32_t hotspot_read_number(const struct hotspot *vm, struct reader *reader);

/* Tells a class from an earlier one at its address. */
uint64_t hotspot_class_stamp(const struct hotspot *vm, uint64_t class);

/* These add to `text`, and return false if there is nothing to add. A class is written with dots. */
bool hotspot_add_constant(const struct hotspot *vm, uint64_t pool, uint64_t index, struct phrase *text);
bool hotspot_add_class_name(const struct hotspot *vm, uint64_t class, struct phrase *text);

/* code.c */

struct java_site {
    uint64_t key;
    uint64_t blob, stamp, checked_ns;
    enum {
        SITE_UNKNOWN,
        SITE_STUB,
        SITE_UPCALL, /* a stub that native code calls */
        SITE_METHOD,
        SITE_DEOPTIMIZED, /* the true return address lies `original_pc` bytes above the stack pointer */
    } kind;
    struct frame_extent extent;
    uint32_t original_pc;
    bool is_resumed;       /* a call or a poll of the VM comes back here */
    uint32_t first, count; /* its frames in `inlined`, innermost first */
};

/* For an address in compiled code or a stub. */
struct java_site hotspot_site(struct hotspot *vm, uint64_t address, bool is_return);

/* Bounds the memory. No earlier site may be used afterwards. */
void hotspot_trim_sites(struct hotspot *vm);

/* frames.c */
enum crossed hotspot_cross(struct interpreter *interpreter, struct crossing *crossing);

/* objects.c. An object may be moved while it is read, so each function checks what it finds, and gives 0 if
 * that fails. */

struct java_field {
    uint32_t offset;
    uint16_t name; /* in its class's pool */
    bool is_static;
    uint64_t hash; /* of the name */
};

uint64_t hotspot_class_of(const struct hotspot *vm, uint64_t object);
uint64_t hotspot_follow_handle(const struct hotspot *vm, uint64_t handle);

/* A field of an object, by the class that declares it and its name. */
uint64_t hotspot_reference(struct hotspot *vm, uint64_t object, const char *class, const char *field);
uint64_t hotspot_number(struct hotspot *vm, uint64_t object, const char *class, const char *field,
                        size_t size);

/* The caller frees it. */
char *hotspot_string(struct hotspot *vm, uint64_t object);

/* Adds the name of a static field of the class that holds the object, or a lock whose `sync` that is. */
bool hotspot_add_static_name(struct hotspot *vm, uint64_t class, uint64_t object, struct phrase *name);

/* threads.c. These give a JavaThread, or 0. */
uint64_t hotspot_thread_by_id(struct hotspot *vm, pid_t tid);
uint64_t hotspot_thread_by_stack(struct hotspot *vm, uint64_t address);
uint64_t hotspot_owner_of(struct hotspot *vm, uint64_t monitor);

/* 0 unless it is a JavaThread. */
pid_t hotspot_id_of(struct hotspot *vm, uint64_t thread);

char *hotspot_name_thread(struct interpreter *interpreter, pid_t tid, const struct script_stack *stack);

/* locks.c */
struct script_wait hotspot_judge_futex(struct interpreter *interpreter, pid_t tid,
                                       const struct script_stack *stack, uint64_t futex);

/* sources.c */
char *hotspot_list_source_folders(pid_t pid);

#define SAFEPOINT_FRAME "[safepoint]"
