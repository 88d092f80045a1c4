#include "formats/dump/report.h"

#include "formats/report/json.h"
#include "inspect/dump.h"

static json_t *variables_json(struct dump *dump, size_t thread, size_t frame)
{
    variable_list variables = {0};
    dump_variables(dump, thread, frame, &variables);
    json_t *list = json_array();
    VEC_EACH (variable, &variables)
        json_array_append_new(list, json_pack("{so so so sb sb}", "name", report_json_string(variable->name),
                                              "value", report_json_string(variable->value), "type",
                                              report_json_string(variable->type), "argument",
                                              variable->is_argument, "known", variable->known));
    variable_list_deinit(&variables);
    return list;
}

static json_t *frames_json(struct dump *dump, size_t index)
{
    const struct inspected_thread *thread = &dump->inspection->threads.items[index];
    json_t *list = json_array();
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct inspected_frame *frame = &thread->frames.items[i];
        json_t *object = report_json_frame(frame->location.function, frame->location.file,
                                           frame->location.line, frame->module_path, frame->inlined);
        json_object_set_new(object, "inferred", json_boolean(frame->inferred));
        json_object_set_new(object, "variables", variables_json(dump, index, i));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *texts_json(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, report_json_string(texts[i]));
    return list;
}

static json_t *wait_json(const struct inspected_thread *thread)
{
    const struct inspected_wait *wait = &thread->wait;
    if (wait->kind == WAIT_NONE)
        return json_null();
    return json_pack("{ss so so so so sb so}", "kind", wait_kind_name(wait->kind), "name",
                     report_json_string(wait->name), "owner",
                     wait->owner ? json_integer(wait->owner) : json_null(), "text",
                     report_json_string(wait->words), "call", report_json_string(wait->call), "timed",
                     wait->timed, "beyond", texts_json(thread->beyond.items, thread->beyond.count));
}

static json_t *thread_json(struct dump *dump, size_t index)
{
    const struct inspected_thread *thread = &dump->inspection->threads.items[index];
    return json_pack("{si so ss ss so so sb sb sb si so}", "tid", thread->tid, "name",
                     report_json_string(thread->name), "state", thread_state_name(thread->state), "syscall",
                     thread->wait.syscall, "waiting_for", wait_json(thread), "holds",
                     texts_json(thread->holds.items, thread->holds.count), "stopped", thread->stopped,
                     "spared", thread->spared, "cut", thread->cut, "signal", thread->signal, "frames",
                     frames_json(dump, index));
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

/* Thread by thread, since ten thousand of them with all their values would fill the memory. */
void dump_report_json(struct dump *dump, FILE *out)
{
    const struct inspection *inspection = dump->inspection;
    print_after(out, "{\"pid\": ", json_integer(inspection->pid));
    print_after(out, ", \"command\": ", report_json_string(dump->command));
    print_after(out, ", \"stopped_seconds\": ", json_real(clock_seconds(dump->stopped_ns)));
    print_after(out, ",\n\"deadlocks\": ", deadlocks_json(inspection));
    print_after(out, ",\n\"loops\": ", loops_json(&dump->loops));
    fputs(",\n\"threads\": [", out);
    for (size_t i = 0; i < inspection->threads.count && !ferror(out); i++)
        print_after(out, i ? ",\n" : "\n", thread_json(dump, i));
    fputs("\n]}\n", out);
}
