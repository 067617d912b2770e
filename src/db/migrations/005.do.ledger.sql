-- One row for each gate of each request that was let out.
create table records (
  seq bigint generated always as identity,
  id text primary key,
  request_id text not null,
  at timestamptz not null,
  workspace text not null,
  agent_id text not null,
  turn_id text not null,
  session_id text,
  gate_key text not null,
  requires text not null,
  method text not null,
  host text not null,
  path text not null,
  bound text not null,
  amount numeric,
  currency text,
  minor_units integer,
  person_id text not null,
  approval_id text,
  policy_id text,
  policy_version integer,
  rules_version text,
  -- A hash of the request, where its gate declares idempotency. A retry names the first try, and has no totals.
  retry_key text,
  retry_of text,
  -- Running totals, up to and including this row: each of the policy's meters since its first request, and its count
  -- in this turn. A day's use is the newest row less the last one before the day, however many lie between.
  totals jsonb,
  turn_count integer,
  check ((approval_id is null) <> (policy_id is null))
);
create index on records (workspace, seq);
create index on records (workspace, agent_id, seq);
create index on records (policy_id, at, seq) where policy_id is not null;
create index on records (turn_id, policy_id, seq) where policy_id is not null;
create index on records (turn_id) where policy_id is null;
create index on records (approval_id) where approval_id is not null;
create index on records (retry_key) where retry_key is not null;
create trigger append_only before update or delete or truncate on records execute function forbid_change();

create table outcomes (
  request_id text primary key,
  at timestamptz not null default clock(),
  outcome text not null check (outcome in ('sent', 'not_sent', 'unknown')),
  upstream_status integer
);
create trigger append_only before update or delete or truncate on outcomes execute function forbid_change();

create table disputes (
  record_id text primary key,
  at timestamptz not null default clock(),
  actor jsonb not null,
  reason text not null
);
create trigger append_only before update or delete or truncate on disputes execute function forbid_change();

create function risk_rank(risk text) returns integer language sql immutable as $$
  select array_position(array['low', 'medium', 'high'], risk)
$$;

-- What a policy's meters stood at, at a moment.
create function totals_at(of_policy text, moment timestamptz) returns jsonb language plpgsql stable as $$
begin
  return coalesce(
    (select totals from records where policy_id = of_policy and at <= moment and retry_of is null
     order by at desc, seq desc limit 1),
    '{}');
end $$;

-- What a policy's meters have counted in the last 24 hours, as text, which JSON readers do not round.
create function used_today(of_policy text) returns jsonb language sql as $$
  select coalesce(jsonb_object_agg(key, (value::numeric - coalesce((before_day->>key)::numeric, 0))::text), '{}')
  from totals_at(of_policy, clock() - interval '24 hours') as before_day, jsonb_each_text(totals_at(of_policy, 'infinity'))
$$;

-- The answers that bear on a call now: a standing decline, and every grant that this turn could use for it.
create function answers_for(turn turns, call jsonb, moment timestamptz) returns setof approvals language sql stable as $$
  select * from approvals a
  where a.workspace = turn.workspace and a.agent_id = turn.agent_id
    -- No answer lasts longer, so the index need not go further back.
    and a.answered_at > moment - interval '25 hours'
    and (a.call_key = call->>'key' or (a.extent = 'unit' and a.unit_key = call->>'unit_key'))
    and case when a.holder_id is null then moment < a.stands_until
             else a.holder_id in (turn.id, turn.key_id) and moment < a.held_until end
    and (a.status = 'declined'
      or a.extent = 'host'
      or (a.call_key = call->>'key' and a.spent_by is null and to_jsonb(a.flags) @> (call->'flags'))
      or (a.extent = 'unit' and a.unit_key = call->>'unit_key' and risk_rank(call->>'risk') <= risk_rank(a.risk)
        and call->'flags' = '[]'))
$$;

create function use_grant(given approvals, turn turns, call jsonb, request_id text, moment timestamptz)
returns void language plpgsql as $$
begin
  if given.extent <> 'host' and given.call_key = call->>'key' and given.spent_by is null then
    update approvals set spent_by = request_id where id = given.id;
  end if;
  if given.extent <> 'call' and given.holder_id is null then
    update approvals
    set holder_id = case given.extent when 'host' then coalesce(turn.key_id, turn.id) else turn.id end,
        held_until = moment + interval '24 hours'
    where id = given.id;
  end if;
end $$;

-- Counts a call against a commitment's caps. Gives the new row's stamp and totals, or the reason that there is no room.
-- The caller holds the policy's lock.
create function count_call(commitment commitments, turn turns, meters jsonb,
  out reason text, out stamp timestamptz, out new_totals jsonb, out new_turn_count integer)
language plpgsql as $$
declare
  -- A list that one gate reads as a whole has an effect for each of its items.
  effects integer := greatest(1, (meters->>'count')::integer);
  added jsonb := jsonb_path_query_array(meters || jsonb_build_object('count', effects), '$.keyvalue()');
  before_day jsonb;
  cap jsonb;
  meter text;
  used numeric;
begin
  select r.at, r.totals into stamp, new_totals
  from records r where r.policy_id = commitment.policy_id and r.retry_of is null
  order by r.at desc, r.seq desc limit 1;
  -- Stamps must not run backwards with the clock, or the newest row would not hold the newest totals.
  stamp := greatest(clock(), stamp);
  before_day := totals_at(commitment.policy_id, stamp - interval '24 hours');

  -- Loops over plain expressions, which cost a tenth of what a query over the same JSON does.
  new_totals := coalesce(new_totals, '{}');
  for place in 0 .. jsonb_array_length(added) - 1 loop
    meter := added->place->>'key';
    new_totals := new_totals || jsonb_build_object(
      meter, coalesce((new_totals->>meter)::numeric, 0) + abs((added->place->>'value')::numeric));
  end loop;
  new_turn_count := effects + coalesce((
    select r.turn_count from records r
    where r.turn_id = turn.id and r.policy_id = commitment.policy_id and r.retry_of is null
    order by r.seq desc limit 1), 0);

  for place in 0 .. jsonb_array_length(commitment.caps) - 1 loop
    cap := commitment.caps->place;
    meter := cap->>'meter';
    used := case
      when cap->>'reason' = 'over_per_turn' then new_turn_count
      when meter = 'count' or meters ? meter
        then (new_totals->>meter)::numeric - coalesce((before_day->>meter)::numeric, 0)
    end;
    -- Written so that a call which cannot be counted, and so gives null, finds no room.
    if (used <= (cap->>'max')::numeric) is not true then
      reason := cap->>'reason';
      return;
    end if;
  end loop;
end $$;

-- The rules that count a vendor's payments, this request's among them. Gives the call's flags with theirs added, or
-- the finding that stops it. The caller holds the vendor's lock.
create function apply_rules(turn turns, call jsonb, moment timestamptz, out flags jsonb, out stop jsonb)
language plpgsql as $$
declare
  rule record;
  counted jsonb;
  windows jsonb := '{}';
  is_denied boolean := false;
begin
  flags := call->'flags';
  for rule in select * from jsonb_to_recordset(call#>'{rules,windows}')
    as (id text, key text, severity text, days integer, count integer, usd numeric)
  loop
    counted := vendor_window(turn.workspace, call#>>'{rules,vendor}', moment, rule.days);
    windows := windows || jsonb_build_object(rule.id, counted);
    -- A payment whose worth is not known could be worth anything.
    if (select sum(p.count) >= rule.count and (count(p.usd) < count(*) or sum(p.usd) >= rule.usd) from (
          select count, (call#>'{rules,rates}'->>currency)::numeric * (amount || 'e-' || minor_units)::numeric as usd
          from jsonb_to_recordset(counted) as (count bigint, amount text, currency text, minor_units integer)) as p
       ) is not false
    then
      flags := flags || to_jsonb(rule.key);
      is_denied := is_denied or rule.severity = 'deny';
    end if;
  end loop;
  if is_denied then
    stop := jsonb_build_object('kind', 'denied', 'windows', windows);
  end if;
end $$;

-- The commitment that a call names, while it stands.
create function commitment_for(turn turns, call jsonb, moment timestamptz) returns setof commitments
language sql stable as $$
  select * from commitments c
  where (c.workspace, c.agent_id, c.hash) = (turn.workspace, turn.agent_id, call->>'commitment')
    and (c.gate_key, c.policy_id) = (call->>'gate_key', call->>'policy_id') and moment < c.expires_at
$$;

create function lock_retries(retry_keys text[]) returns void language sql as $$
  select pg_advisory_xact_lock(lock) from (
    select distinct hashtextextended(key, 0) as lock from unnest(retry_keys) key order by 1) as in_order
$$;

-- The record that a call would be a retry of. A try that was not sent has none: its grant has been given back.
-- The caller holds the retry key's lock.
create function first_try(turn turns, call jsonb, moment timestamptz) returns text language sql stable as $$
  select r.id from records r
  where r.retry_key = call->>'retry_key' and r.retry_of is null and r.turn_id = turn.id
    and r.at >= moment - interval '10 minutes'
    and (select count(*) from records again where again.retry_key = r.retry_key and again.retry_of = r.id) < 3
    and not exists (select from outcomes o where o.request_id = r.request_id and o.outcome = 'not_sent')
    and (r.policy_id is null or (r.policy_id, r.policy_version) in (
      select policy_id, policy_version from commitment_for(turn, call, moment)))
  order by r.seq desc limit 1
$$;

-- Finds one call its yes and writes its record. Gives what it found.
create function spend_call(turn turns, request jsonb, call jsonb, locked text[]) returns jsonb language plpgsql as $$
declare
  moment timestamptz := clock();
  answer approvals;
  commitment commitments;
  totals jsonb;
  turn_count integer;
  ruled record;
  counted record;
  original records;
begin
  if call#>'{rules,windows}' <> '[]' then
    ruled := apply_rules(turn, call, moment);
    if ruled.stop is not null then
      return ruled.stop;
    end if;
    call := call || jsonb_build_object('flags', ruled.flags);
  end if;

  if locked <> '{}' then
    select * into answer from answers_for(turn, call, moment) a
    where a.id = any (locked) order by a.status = 'declined' desc, a.extent = 'call' desc, a.seq limit 1;
  end if;

  if call->>'retry_of' is not null then
    -- The first try's yes answers only the findings that were shown with it.
    select r.* into original from records r left join approvals a on a.id = r.approval_id
    where r.id = call->>'retry_of' and to_jsonb(coalesce(a.flags, '{}')) @> (call->'flags');
  end if;

  if answer.status = 'declined' then
    return jsonb_build_object('kind', 'declined', 'approval_id', answer.id, 'note', answer.note);
  elsif original.id is not null then
    select * into answer from approvals where id = original.approval_id;
    select * into commitment from commitment_for(turn, call, moment) where original.policy_id is not null;
    if answer.id is null and commitment.hash is null then
      return jsonb_build_object('kind', 'unsatisfied', 'reason', 'policy_withdrawn');
    end if;
  elsif answer.status = 'approved' then
    perform use_grant(answer, turn, call, request->>'id', moment);
  elsif call->'flags' is distinct from '[]' then
    return jsonb_build_object('kind', 'unsatisfied', 'reason', 'rule_flagged');
  elsif call->>'commitment' is null then
    return jsonb_build_object('kind', 'unsatisfied', 'reason', null);
  else
    select * into commitment from commitment_for(turn, call, moment);
    if not found then
      return jsonb_build_object('kind', 'unsatisfied', 'reason', 'policy_withdrawn');
    end if;
    counted := count_call(commitment, turn, call->'meters');
    if counted.reason is not null then
      return jsonb_build_object('kind', 'unsatisfied', 'reason', counted.reason);
    end if;
    moment := counted.stamp;
    totals := counted.new_totals;
    turn_count := counted.new_turn_count;
  end if;

  insert into records (id, request_id, at, workspace, agent_id, turn_id, session_id, gate_key, requires,
    method, host, path, bound, amount, currency, minor_units,
    person_id, approval_id, policy_id, policy_version, rules_version, retry_key, retry_of, totals, turn_count)
  values (call->>'record_id', request->>'id', moment, turn.workspace, turn.agent_id, turn.id, turn.session_id,
    call->>'gate_key', call->>'requires', request->>'method', request->>'host', request->>'path', call->>'bound',
    (call->>'amount')::numeric, call->>'currency', (call->>'minor_units')::integer,
    coalesce(answer.answered_by, commitment.author_id), answer.id, commitment.policy_id, commitment.policy_version,
    call#>>'{rules,version}', call->>'retry_key', call->>'retry_of', totals, turn_count);
  return jsonb_build_object('kind', case when answer.id is null then 'policy' else 'person' end);
end $$;

-- Every call of one request gets a yes and a record, or none does. Gives one finding a call. The caller holds the locks.
create function spend_request(turn turns, request jsonb, locked text[], active_rules text) returns jsonb
language plpgsql as $$
declare
  calls jsonb := request->'calls';
  findings jsonb := '[]';
begin
  -- Whatever the proxy says, only the record makes a call a retry.
  if calls @? '$[*] ? (exists(@.retry_key) || exists(@.retry_of))' then
    select jsonb_agg(c || jsonb_build_object('retry_of', first_try(turn, c, clock())) order by place) into calls
    from jsonb_array_elements(calls) with ordinality as each (c, place);
  end if;

  begin
    if request ? 'payments' then
      insert into payments (workspace, vendor, at, amount, currency, minor_units, request_id)
      select turn.workspace, p.vendor, clock(), p.amount, p.currency, p.minor_units, request->>'id'
      from jsonb_populate_recordset(null::payments, request->'payments') p
      where exists (select from jsonb_array_elements(calls) c where c ? 'rules' and c->>'retry_of' is null);
    end if;
    for place in 0 .. jsonb_array_length(calls) - 1 loop
      findings := findings || case
        -- A bundle holds from the moment that it is published, whatever manifest a proxy still has.
        when calls->place ? 'rules' and calls->place#>>'{rules,version}' is distinct from active_rules then '{"kind": "stale"}'
        else spend_call(turn, request, calls->place, locked) end;
    end loop;
    if findings @? '$[*] ? (@.kind != "policy" && @.kind != "person")' then
      raise sqlstate 'CS001';
    end if;
  exception when sqlstate 'CS001' then
    null; -- The block's writes are undone, so nothing is spent or counted for the calls that did have a yes.
  end;
  return findings;
end $$;

-- The one transaction between gated requests and their sends. Those that arrive together share it, and are decided one
-- after another. Gives each request's findings, or null for one whose turn does not stand.
-- Each plan is made once, and must hold from an empty table to a full one. Compiling one would cost more than it saves.
-- A proxy gives up after ten seconds. A call that waited on would keep its connection, and later spend for nobody.
create function ledger_spend(of_workspace text, requests jsonb) returns jsonb
language plpgsql security definer set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '8s' as $$
declare
  moment timestamptz := clock();
  standing turns[];
  calls jsonb;
  locked text[];
  active_rules text;
  findings jsonb[] := '{}';
begin
  -- Under any other level, statements after the lock would still see the totals from before it.
  if current_setting('transaction_isolation') <> 'read committed' then
    raise exception 'the ledger needs the read committed isolation level';
  end if;
  if current_setting('synchronous_commit') = 'off' then
    perform set_config('synchronous_commit', 'on', true);
  end if;

  select array_agg(turn order by place),
    jsonb_path_query_array(jsonb_agg(request->'calls') filter (where (turn).id is not null), '$[*][*]')
  into standing, calls
  from jsonb_array_elements(requests) with ordinality as each (request, place)
  left join lateral (
    select t as turn from turns t join current_manifests using (workspace, agent_id)
    where t.id = request->>'turn' and t.proof = request->>'proof' and t.workspace = of_workspace
      and t.ended_at is null and moment < t.ends_by
      and not exists (select from agent_keys k where k.id = t.key_id and k.lapses_at <= moment)
    limit 1) as proven on true;

  -- Retry keys, policies, grants, then vendors, each in order, so that no two transactions wait for each other. Nothing
  -- is read from them here: a statement's snapshot is older than the locks it waits for. Later ones see what came before.
  if calls @? '$[*].retry_key' then
    perform lock_retries(array(select c->>'retry_key' from jsonb_array_elements(calls) c where c ? 'retry_key'));
  end if;
  perform from policies p
  where p.workspace = of_workspace
    and p.id = any (array(select c->>'policy_id' from jsonb_array_elements(calls) c))
  order by p.id for no key update;
  locked := array(
    select a.id from generate_subscripts(standing, 1) as place, jsonb_array_elements(requests->(place - 1)->'calls') c,
      lateral (select id from answers_for(standing[place], c, moment) offset 0) a);
  if locked <> '{}' then
    perform from approvals a where a.id = any (locked) order by a.id for no key update;
  end if;
  if calls @? '$[*].rules.vendor' then
    perform lock_vendors(of_workspace, array(
      select c#>>'{rules,vendor}' from jsonb_array_elements(calls) c where c->'rules' ? 'vendor'));
  end if;

  select rules_version into active_rules from workspaces where name = of_workspace;
  for place in 1 .. jsonb_array_length(requests) loop
    findings[place] := case when standing[place].id is not null
      then spend_request(standing[place], requests->(place - 1), locked, active_rules) end;
  end loop;
  return to_jsonb(findings);
end $$;

-- Notes how recorded requests ended. The first word counts. If nothing was sent, a person's grant is usable again,
-- and the vendor has not been paid, unless a retry has gone out on that request's yes meanwhile.
create function ledger_settle(endings jsonb) returns void
language plpgsql security definer set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '8s' as $$
declare
  unsent text[];
begin
  -- No send waits for this commit, and a crash that loses it leaves the outcome unknown, which is true.
  perform set_config('synchronous_commit', 'off', true);
  if endings @? '$[*] ? (@.outcome == "not_sent")' then
    perform lock_retries(array(
      select r.retry_key from jsonb_to_recordset(endings) as e (id text, outcome text),
        lateral (select retry_key from records where request_id = e.id offset 0) r
      where e.outcome = 'not_sent' and r.retry_key is not null));
  end if;

  with written as (
    insert into outcomes (request_id, outcome, upstream_status)
    select e.id, e.outcome, e.status
    from jsonb_to_recordset(endings) as e (id text, turn text, proof text, outcome text, status integer)
    where e.turn = (select turn_id from records where request_id = e.id limit 1)
      and e.proof = (select proof from turns where id = e.turn)
    on conflict do nothing returning request_id, outcome)
  select array_agg(w.request_id) into unsent from written w
  where w.outcome = 'not_sent' and not exists (
    select from records r join records again on again.retry_key = r.retry_key and again.retry_of = r.id
    where r.request_id = w.request_id offset 0);

  if unsent is not null then
    delete from payments where request_id = any (unsent) and event_id is null;
    update approvals set spent_by = null where id in (
      select a.id from approvals a join records r on r.approval_id = a.id
      where r.request_id = any (unsent) and a.spent_by = r.request_id order by a.id for no key update of a);
  end if;
end $$;

-- So that a proxy, which can read no table, can tell that the schema is newer than itself.
create function ledger_schema_version() returns integer
language sql stable security definer set search_path = public, pg_temp as 'select max(version)::integer from schema_version';
revoke execute on function ledger_schema_version from public;

revoke execute on function clock, forbid_change, person, risk_rank, totals_at, used_today, answers_for, use_grant, count_call,
  apply_rules, commitment_for, lock_retries, first_try, spend_call, spend_request, ledger_spend, ledger_settle from public;
