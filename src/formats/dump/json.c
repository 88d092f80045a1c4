#include "formats/dump/text.h"

#include "base/clock.h"
#include "formats/report/json.h"

static json_t *variables_json(const variable_list *variables)
{
    json_t *list = json_array();
    VEC_EACH (variable, variables)
        json_array_append_new(list, json_pack("{so so so sb sb}", "name", report_json_string(variable->name),
                                              "value", report_json_string(variable->value), "type",
                                              report_json_string(variable->type), "argument",
                                              variable->is_argument, "known", variable->known));
    return list;
}

static json_t *frames_json(const inspected_frames *frames, const struct frame_details *details)
{
    json_t *list = json_array();
    for (size_t i = 0; i < frames->count; i++) {
        const struct inspected_frame *frame = &frames->items[i];
        json_t *object = report_json_frame(frame->location.function, frame->location.file,
                                           frame->location.line, frame->module_path, frame->inlined);
        json_object_set_new(object, "inferred", json_boolean(frame->inferred));
        if (details)
            json_object_set_new(object, "variables", variables_json(&details[i].variables));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *wait_json(const struct inspected_thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (wait->kind == WAIT_NONE)
        return json_null();
    json_t *beyond = json_array();
    VEC_EACH (followed, &thread->beyond) {
        AUTO_FREE char *line = dump_describe_followed(followed);
        json_array_append_new(beyond, report_json_string(line));
    }
    struct phrase unnamed = wait_object_words(&wait->object);
    const char *name = *wait->object.name ? wait->object.name
                       : unnamed.length   ? unnamed.text
                                          : wait->kernel_function;
    bool has_owner =
        thread->owner_index != NO_INDEX ||
        (wait->end.party == END_PROCESS && (wait->kind == WAIT_CHILD || wait->kind == WAIT_FILE_LOCK));
    return json_pack("{ss so so so so sb so}", "kind", wait_kind_name(wait->kind), "name",
                     report_json_string(name), "owner", has_owner ? json_integer(wait->end.id) : json_null(),
                     "text", report_json_string(wait_words(wait).text), "call",
                     report_json_string(thread->call), "timed", wait->timed, "beyond", beyond);
}

static json_t *thread_json(const struct inspected_thread *thread, const struct frame_details *details)
{
    json_t *holds = json_array();
    VEC_EACH (lock, &thread->holds)
        json_array_append_new(holds, report_json_string(wait_object_words(lock).text));
    return json_pack("{si so ss ss so so sb sb sb si so}", "tid", thread->tid, "name",
                     report_json_string(thread->name), "state", thread_state_name(thread->state), "syscall",
                     thread->wait.syscall, "waiting_for", wait_json(thread), "holds", holds, "stopped",
                     thread->stopped, "spared", thread->spared, "cut", thread->cut, "signal", thread->signal,
                     "frames", frames_json(&thread->frames, details));
}

static json_t *deadlocks_json(const struct inspection *inspection)
{
    json_t *list = json_array();
    VEC_EACH (cycle, &inspection->deadlocks) {
        json_t *tids = json_array();
        VEC_EACH (member, cycle)
            json_array_append_new(tids, json_integer(inspection->threads.items[*member].tid));
        json_array_append_new(list, tids);
    }
    VEC_EACH (circle, &inspection->circles) {
        json_t *tids = json_array();
        VEC_EACH (member, circle)
            json_array_append_new(tids, json_integer(member->tid));
        json_array_append_new(list, tids);
    }
    return list;
}

static json_t *loops_json(const loops *found)
{
    json_t *list = json_array();
    VEC_EACH (loop, found)
        json_array_append_new(list,
                              json_pack("{si so so sI sb sb so}", "tid", loop->tid, "function",
                                        report_json_string(loop->place.function), "file",
                                        report_json_string(loop->place.file), "line",
                                        (json_int_t)loop->place.line, "or_above", loop->or_above, "endless",
                                        loop->endless, "text", report_json_string(loop->seen)));
    return list;
}

static void print_after(FILE *out, const char *before, json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    fputs(before, out);
    fputs(text ? text : "null", out);
    json_decref(value);
}

static void print_beginning(FILE *out, const struct dump *dump)
{
    const struct inspection *inspection = dump->inspection;
    print_after(out, "{\"pid\": ", json_integer(inspection->pid));
    print_after(out, ", \"command\": ", report_json_string(dump->command));
    print_after(out, ", \"stopped_seconds\": ", json_real(clock_seconds(dump->stopped_ns)));
    print_after(out, ",\n\"deadlocks\": ", deadlocks_json(inspection));
    print_after(out, ",\n\"loops\": ", loops_json(&dump->loops));
    fputs(",\n\"threads\": [", out);
}

static void print_thread(FILE *out, const struct dump *dump, size_t index,
                         const struct frame_details *details)
{
    print_after(out, index ? ",\n" : "\n", thread_json(&dump->inspection->threads.items[index], details));
}

static void print_end(FILE *out, const struct dump *dump)
{
    fputs("\n],\n\"tasks\": [", out);
    VEC_EACH (task, &dump->inspection->tasks) {
        const struct task_group *group = &dump->inspection->task_groups.items[task->group];
        const struct inspected_thread waiter = {.wait = task->wait, .call = "", .owner_index = NO_INDEX};
        print_after(out, task == dump->inspection->tasks.items ? "\n" : ",\n",
                    json_pack("{so ss so sb so}", "name", report_json_string(task->name), "state",
                              group->state, "waiting_for", wait_json(&waiter), "cut", group->cut, "frames",
                              frames_json(&group->frames, NULL)));
    }
    print_after(out, "], \"unread_tasks\": ", json_integer((json_int_t)dump->inspection->unread_tasks));
}

const struct dump_writer dump_as_json = {false,
                                         print_beginning,
                                         print_thread,
                                         print_end,
                                         .before_children = ",\n\"children\": [",
                                         .between = ",",
                                         .after_children = "]",
                                         .closing = "}\n"};
