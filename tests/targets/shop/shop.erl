% Erlang in a few states. Each exported function without arguments is one of them.
-module(shop).
-export([busy/0, rally/0, hash/0, reload/0, plunge/0]).

ready() ->
    {ok, File} = file:open(os:getenv("TARGET_TALLIES"), [read, write, raw]),
    ok = file:pwrite(File, 0, <<"ready", 0:408, 1:64/little>>),
    File.

busy() -> busy(ready(), 1).
busy(File, Turns) ->
    [lists:sort([first(N) rem 1000 || N <- lists:seq(1, 1000)]) || _ <- lists:seq(1, 50)],
    ok = file:pwrite(File, 64, <<"turns", 0:408, Turns:64/little>>),
    busy(File, Turns + 1).

% Each of these has one caller, so that any other stack is impossible.
first(N) when N band 1 == 0 -> second(N + 1) + second(N + 2); % mark: first
first(N) -> left(N, N) + 1. % mark: other

second(N) when N band 2 == 0 -> third(N) + N; % mark: second
second(N) -> N.

third(N) -> tuple_size(erlang:make_tuple(N band 7, N)).

left(A, B) -> right(A + B) + A + B. % mark: left

right(N) -> N * 31 band 65535.

rally() -> ready(), rally(0).
rally(N) -> rally((N + 1 + 0 * first(N)) band 16#ffffff). % mark: rally

hash() -> ready(), hash(lists:seq(1, 20000)).
hash(List) ->
    Sum = erlang:phash2(List), % mark: hash
    hash(lists:reverse([Sum rem 7 | tl(List)])).

plunge() -> plunge(3000000).
plunge(0) -> ready(), count_down(1 bsl 50);
plunge(Depth) -> plunge(Depth - 1) + 1.

count_down(0) -> 0;
count_down(N) -> count_down(N - 1).

% Two modules take turns in the same memory. Each has a function of its own name.
reload() ->
    Modules = [build(Name) || Name <- [north, south]],
    ready(),
    reload(Modules).
reload([{Name, Binary}, Other]) ->
    {module, Name} = erlang:load_module(Name, Binary),
    case Name of
        north -> north:north(5000000); % mark: north
        south -> south:south(5000000) % mark: south
    end,
    code:delete(Name),
    code:purge(Name),
    reload([Other, {Name, Binary}]).

build(Name) ->
    Lines = ["-module(~s).", "-export([~s/1]).", "~s(0) -> 0; NAME(N) -> NAME(N - 1)."],
    Forms = [parse(string:replace(io_lib:format(Line, [Name]), "NAME", atom_to_list(Name), all)) || Line <- Lines],
    {ok, Name, Binary} = compile:forms(Forms),
    {Name, Binary}.

parse(Text) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.
