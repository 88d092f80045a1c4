/* Written by make-layouts.py. */
#ifdef LAYOUT_FIELDS
    runtime_interpreters, runtime_gil, interpreter_next, interpreter_threads, interpreter_modules,
    interpreter_gil, gil_holder, gil_locked, gil_size, thread_next, thread_interpreter, thread_id,
    thread_frame, thread_cframe, cframe_previous, cframe_frame, frame_previous, frame_code,
    frame_instruction, frame_globals, frame_locals, frame_top, frame_owner, frame_copy,
    least_entry_owner, code_name, code_file, code_first_line, code_lines, code_bytecode,
    code_copies, code_flags, code_arguments, code_keywords, code_stack_size, code_locals,
    code_cells, code_frees, generator_frame, generator_state, state_created, state_executing,
    object_size, object_type, managed_dict, type_name, type_flags, type_size, type_base,
    type_members, type_dict_offset, type_keys, string_length, string_state, string_kind_bit,
    string_ascii, last_published, string_compact, bytes_data, tuple_items, list_items, set_used,
    set_mask, set_table, dict_used, dict_keys, dict_values, values_items, keys_size, keys_kind,
    keys_count, keys_indices, function_name
#else
{8, false, .fixed = {
    .runtime_interpreters=32, .runtime_gil=1152, .interpreter_next=0, .interpreter_threads=8,
    .interpreter_modules=56, .gil_holder=8, .gil_locked=16, .gil_size=208, .thread_next=8,
    .thread_interpreter=16, .thread_id=176, .thread_frame=24, .frame_previous=24, .frame_code=32,
    .frame_instruction=104, .frame_globals=48, .frame_locals=360, .code_name=112, .code_file=104,
    .code_first_line=40, .code_lines=120, .code_flags=36, .code_arguments=16, .code_keywords=24,
    .code_stack_size=32, .code_locals=72, .code_cells=88, .code_frees=80, .object_size=16,
    .object_type=8, .type_name=24, .type_flags=168, .type_size=32, .type_base=256,
    .type_members=240, .type_dict_offset=288, .type_keys=872, .string_length=16, .string_state=32,
    .string_kind_bit=2, .string_ascii=48, .string_compact=72, .bytes_data=32, .tuple_items=24,
    .list_items=24, .set_used=24, .set_mask=32, .set_table=40, .dict_used=16, .dict_keys=32,
    .dict_values=40, .keys_size=8, .keys_count=32, .keys_indices=40, .function_name=104
}},
{9, false, .fixed = {
    .runtime_interpreters=32, .runtime_gil=352, .interpreter_next=0, .interpreter_threads=8,
    .interpreter_modules=856, .gil_holder=8, .gil_locked=16, .gil_size=208, .thread_next=8,
    .thread_interpreter=16, .thread_id=176, .thread_frame=24, .frame_previous=24, .frame_code=32,
    .frame_instruction=104, .frame_globals=48, .frame_locals=360, .code_name=112, .code_file=104,
    .code_first_line=40, .code_lines=120, .code_flags=36, .code_arguments=16, .code_keywords=24,
    .code_stack_size=32, .code_locals=72, .code_cells=88, .code_frees=80, .object_size=16,
    .object_type=8, .type_name=24, .type_flags=168, .type_size=32, .type_base=256,
    .type_members=240, .type_dict_offset=288, .type_keys=864, .string_length=16, .string_state=32,
    .string_kind_bit=2, .string_ascii=48, .string_compact=72, .bytes_data=32, .tuple_items=24,
    .list_items=24, .set_used=24, .set_mask=32, .set_table=40, .dict_used=16, .dict_keys=32,
    .dict_values=40, .keys_size=8, .keys_count=32, .keys_indices=40, .function_name=104
}},
{10, false, .fixed = {
    .runtime_interpreters=32, .runtime_gil=352, .interpreter_next=0, .interpreter_threads=8,
    .interpreter_modules=856, .gil_holder=8, .gil_locked=16, .gil_size=208, .thread_next=8,
    .thread_interpreter=16, .thread_id=176, .thread_frame=24, .thread_cframe=48, .cframe_previous=8,
    .frame_previous=24, .frame_code=32, .frame_instruction=96, .frame_globals=48, .frame_locals=352,
    .code_name=112, .code_file=104, .code_first_line=40, .code_lines=120, .code_flags=36,
    .code_arguments=16, .code_keywords=24, .code_stack_size=32, .code_locals=72, .code_cells=88,
    .code_frees=80, .object_size=16, .object_type=8, .type_name=24, .type_flags=168, .type_size=32,
    .type_base=256, .type_members=240, .type_dict_offset=288, .type_keys=872, .string_length=16,
    .string_state=32, .string_kind_bit=2, .string_ascii=48, .string_compact=72, .bytes_data=32,
    .tuple_items=24, .list_items=24, .set_used=24, .set_mask=32, .set_table=40, .dict_used=16,
    .dict_keys=32, .dict_values=40, .keys_size=8, .keys_count=32, .keys_indices=40,
    .function_name=40
}},
{11, false, .fixed = {
    .runtime_interpreters=40, .runtime_gil=360, .interpreter_next=0, .interpreter_threads=16,
    .interpreter_modules=888, .gil_holder=8, .gil_locked=16, .gil_size=208, .thread_next=8,
    .thread_interpreter=16, .thread_id=152, .thread_cframe=56, .cframe_previous=16, .cframe_frame=8,
    .frame_previous=48, .frame_code=32, .frame_instruction=56, .frame_globals=8, .frame_locals=72,
    .frame_top=64, .frame_owner=68, .least_entry_owner=1, .code_name=128, .code_file=112,
    .code_first_line=72, .code_lines=136, .code_bytecode=184, .code_flags=48, .code_arguments=56,
    .code_keywords=64, .code_stack_size=68, .code_locals=96, .generator_frame=80,
    .generator_state=75, .state_created=-2, .state_executing=0, .object_size=16, .object_type=8,
    .managed_dict=-24, .type_name=24, .type_flags=168, .type_size=32, .type_base=256,
    .type_members=240, .type_dict_offset=288, .type_keys=872, .string_length=16, .string_state=32,
    .string_kind_bit=2, .string_ascii=48, .string_compact=72, .bytes_data=32, .tuple_items=24,
    .list_items=24, .set_used=24, .set_mask=32, .set_table=40, .dict_used=16, .dict_keys=32,
    .dict_values=40, .values_items=0, .keys_size=9, .keys_kind=10, .keys_count=24, .keys_indices=32,
    .function_name=40
}},
{12, false, .fixed = {
    .runtime_interpreters=40, .interpreter_next=0, .interpreter_threads=72,
    .interpreter_modules=944, .interpreter_gil=384, .gil_holder=8, .gil_locked=16, .gil_size=208,
    .thread_next=8, .thread_interpreter=16, .thread_id=136, .thread_cframe=56, .cframe_previous=8,
    .cframe_frame=0, .frame_previous=8, .frame_code=0, .frame_instruction=56, .frame_globals=24,
    .frame_locals=72, .frame_top=64, .frame_owner=70, .least_entry_owner=3, .code_name=128,
    .code_file=112, .code_first_line=68, .code_lines=136, .code_bytecode=192, .code_flags=48,
    .code_arguments=52, .code_keywords=60, .code_stack_size=64, .code_locals=96,
    .generator_frame=72, .generator_state=67, .state_created=-2, .state_executing=0,
    .object_size=16, .object_type=8, .managed_dict=-24, .type_name=24, .type_flags=168,
    .type_size=32, .type_base=256, .type_members=240, .type_dict_offset=288, .type_keys=880,
    .string_length=16, .string_state=32, .string_kind_bit=2, .string_ascii=40, .string_compact=56,
    .bytes_data=32, .tuple_items=24, .list_items=24, .set_used=24, .set_mask=32, .set_table=40,
    .dict_used=16, .dict_keys=32, .dict_values=40, .values_items=0, .keys_size=9, .keys_kind=10,
    .keys_count=24, .keys_indices=32, .function_name=40
}},
{13, false, .fixed = {
    .gil_holder=8, .gil_locked=16, .gil_size=208, .frame_globals=24, .frame_top=64,
    .least_entry_owner=3, .code_flags=48, .code_keywords=60, .code_stack_size=64,
    .generator_frame=72, .generator_state=67, .state_created=-3, .state_executing=0,
    .object_size=16, .object_type=8, .managed_dict=-24, .type_name=24, .type_flags=168,
    .type_size=32, .type_base=256, .type_members=240, .type_dict_offset=288, .type_keys=880,
    .string_length=16, .string_state=32, .string_kind_bit=2, .string_ascii=40, .string_compact=56,
    .bytes_data=32, .tuple_items=24, .list_items=24, .set_used=24, .set_mask=32, .set_table=40,
    .dict_used=16, .dict_keys=32, .dict_values=40, .values_items=8, .keys_size=9, .keys_kind=10,
    .keys_count=24, .keys_indices=32, .function_name=40
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=88, .interpreter_gil=112, .thread_next=168, .thread_interpreter=176,
    .thread_id=192, .thread_frame=184, .frame_previous=232, .frame_code=240, .frame_instruction=248,
    .frame_locals=256, .frame_owner=264, .code_name=296, .code_file=280, .code_first_line=312,
    .code_lines=304, .code_bytecode=344, .code_arguments=320, .code_locals=328, .last_published=560
}},
{13, true, .fixed = {
    .gil_holder=16, .gil_locked=24, .gil_size=216, .frame_globals=24, .frame_top=64,
    .least_entry_owner=3, .code_flags=64, .code_keywords=76, .code_stack_size=80,
    .generator_frame=88, .generator_state=83, .state_created=-3, .state_executing=0,
    .object_size=32, .object_type=24, .managed_dict=-8, .type_name=40, .type_flags=184,
    .type_size=48, .type_base=272, .type_members=256, .type_dict_offset=304, .type_keys=896,
    .string_length=32, .string_state=48, .string_kind_bit=2, .string_ascii=56, .string_compact=72,
    .bytes_data=48, .tuple_items=40, .list_items=40, .set_used=40, .set_mask=48, .set_table=56,
    .dict_used=32, .dict_keys=48, .dict_values=56, .values_items=8, .keys_size=9, .keys_kind=10,
    .keys_count=24, .keys_indices=32, .function_name=56
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=88, .interpreter_gil=112, .thread_next=168, .thread_interpreter=176,
    .thread_id=192, .thread_frame=184, .frame_previous=232, .frame_code=240, .frame_instruction=248,
    .frame_locals=256, .frame_owner=264, .code_name=296, .code_file=280, .code_first_line=312,
    .code_lines=304, .code_bytecode=344, .code_arguments=320, .code_locals=328, .last_published=560
}},
{14, false, .fixed = {
    .gil_holder=8, .gil_locked=16, .gil_size=208, .frame_globals=24, .least_entry_owner=3,
    .code_flags=48, .code_keywords=60, .code_stack_size=64, .state_created=-3, .state_executing=0,
    .object_size=16, .object_type=8, .managed_dict=-24, .type_name=24, .type_flags=168,
    .type_size=32, .type_base=256, .type_members=240, .type_dict_offset=288, .type_keys=880,
    .string_length=16, .string_state=32, .string_kind_bit=2, .string_ascii=40, .string_compact=56,
    .bytes_data=32, .tuple_items=32, .list_items=24, .set_used=24, .set_mask=32, .set_table=40,
    .dict_used=16, .dict_keys=32, .dict_values=40, .values_items=8, .keys_size=9, .keys_kind=10,
    .keys_count=24, .keys_indices=32, .function_name=40
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=96, .interpreter_gil=120, .thread_next=192, .thread_interpreter=200,
    .thread_id=216, .thread_frame=208, .frame_previous=256, .frame_code=264, .frame_instruction=272,
    .frame_locals=280, .frame_top=296, .frame_owner=288, .code_name=336, .code_file=320,
    .code_first_line=352, .code_lines=344, .code_bytecode=384, .code_arguments=360,
    .code_locals=368, .generator_frame=680, .generator_state=688, .last_published=640
}},
{14, true, .fixed = {
    .gil_holder=16, .gil_locked=24, .gil_size=216, .frame_globals=24, .least_entry_owner=3,
    .code_flags=64, .code_keywords=76, .code_stack_size=80, .state_created=-3, .state_executing=0,
    .object_size=32, .object_type=24, .managed_dict=-8, .type_name=40, .type_flags=184,
    .type_size=48, .type_base=272, .type_members=256, .type_dict_offset=304, .type_keys=896,
    .string_length=32, .string_state=48, .string_kind_bit=8, .string_ascii=56, .string_compact=72,
    .bytes_data=48, .tuple_items=48, .list_items=40, .set_used=40, .set_mask=48, .set_table=56,
    .dict_used=32, .dict_keys=48, .dict_values=56, .values_items=8, .keys_size=9, .keys_kind=10,
    .keys_count=24, .keys_indices=32, .function_name=56
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=96, .interpreter_gil=120, .thread_next=192, .thread_interpreter=200,
    .thread_id=216, .thread_frame=208, .frame_previous=256, .frame_code=264, .frame_instruction=272,
    .frame_locals=280, .frame_top=296, .frame_owner=288, .frame_copy=304, .code_name=336,
    .code_file=320, .code_first_line=352, .code_lines=344, .code_bytecode=384, .code_copies=392,
    .code_arguments=360, .code_locals=368, .generator_frame=680, .generator_state=688,
    .last_published=640
}},
{15, false, .fixed = {
    .gil_holder=8, .gil_locked=16, .gil_size=208, .frame_globals=24, .least_entry_owner=3,
    .code_flags=48, .code_keywords=60, .code_stack_size=64, .state_created=0, .state_executing=4,
    .object_size=16, .object_type=8, .managed_dict=-24, .type_name=24, .type_flags=168,
    .type_size=32, .type_base=256, .type_members=240, .type_dict_offset=288, .string_length=16,
    .string_state=32, .string_kind_bit=2, .string_ascii=40, .string_compact=56, .bytes_data=32,
    .tuple_items=32, .list_items=24, .set_used=24, .set_mask=32, .set_table=40, .dict_used=16,
    .dict_keys=32, .dict_values=40, .values_items=8, .keys_size=9, .keys_kind=10, .keys_count=24,
    .keys_indices=32, .function_name=40
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=96, .interpreter_gil=120, .thread_next=192, .thread_interpreter=200,
    .thread_id=240, .thread_frame=208, .frame_previous=320, .frame_code=328, .frame_instruction=336,
    .frame_locals=344, .frame_top=360, .frame_owner=352, .code_name=400, .code_file=384,
    .code_first_line=416, .code_lines=408, .code_bytecode=448, .code_arguments=424,
    .code_locals=432, .generator_frame=808, .generator_state=816, .type_keys=536,
    .last_published=736
}},
{15, true, .fixed = {
    .gil_holder=16, .gil_locked=24, .gil_size=216, .frame_globals=24, .least_entry_owner=3,
    .code_flags=64, .code_keywords=76, .code_stack_size=80, .state_created=0, .state_executing=4,
    .object_size=32, .object_type=24, .managed_dict=-8, .type_name=40, .type_flags=184,
    .type_size=48, .type_base=272, .type_members=256, .type_dict_offset=304, .string_length=32,
    .string_state=48, .string_kind_bit=8, .string_ascii=56, .string_compact=72, .bytes_data=48,
    .tuple_items=48, .list_items=40, .set_used=40, .set_mask=48, .set_table=56, .dict_used=32,
    .dict_keys=48, .dict_values=56, .values_items=8, .keys_size=9, .keys_kind=10, .keys_count=24,
    .keys_indices=32, .function_name=56
}, .published = {
    .runtime_interpreters=40, .interpreter_next=64, .interpreter_threads=72,
    .interpreter_modules=96, .interpreter_gil=120, .thread_next=192, .thread_interpreter=200,
    .thread_id=240, .thread_frame=208, .frame_previous=320, .frame_code=328, .frame_instruction=336,
    .frame_locals=344, .frame_top=360, .frame_owner=352, .frame_copy=368, .code_name=400,
    .code_file=384, .code_first_line=416, .code_lines=408, .code_bytecode=448, .code_copies=456,
    .code_arguments=424, .code_locals=432, .generator_frame=808, .generator_state=816,
    .type_keys=536, .last_published=736
}},
#endif
