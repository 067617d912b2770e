-- Decides and records gated requests, in the one transaction that runs before they are sent. Requests that arrive
-- together share the transaction, and are decided in order. Returns each request's findings, or null for a request
-- whose turn is not valid.
--
-- Each query is planned once, so its plan must suit both an empty table and a full one. JIT compilation would cost more
-- than it saves.
--
-- lock_timeout is below control's timeout of ten seconds. A call that waited longer would keep its connection, and then
-- spend for a request that nobody is waiting for.
create or replace function ledger_spend(of_workspace text, requests jsonb) returns jsonb
language plpgsql set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '8s' as $$
declare
  moment timestamptz := clock();
  standing turns[];
  calls jsonb;
  locked text[];
  active_rules text;
  findings jsonb[] := '{}';
begin
  -- Under any other isolation level, statements after a lock would still see the totals from before it.
  if current_setting('transaction_isolation') <> 'read committed' then
    raise exception 'the ledger needs the read committed isolation level';
  end if;
  if current_setting('synchronous_commit') = 'off' then
    perform set_config('synchronous_commit', 'on', true);
  end if;

  -- Held until the commit, so that nothing is spent for an agent once the call that suspends it has returned.
  perform pg_advisory_xact_lock_shared(suspension_lock(of_workspace));

  select array_agg(turn order by place),
    jsonb_path_query_array(jsonb_agg(request->'calls') filter (where (turn).id is not null), '$[*][*]')
  into standing, calls
  from jsonb_array_elements(requests) with ordinality as each (request, place)
  left join lateral (
    select t as turn from turns t join current_manifests using (workspace, agent_id)
    where t.id = request->>'turn' and t.proof = request->>'proof' and t.workspace = of_workspace
      and t.agent_id = request->>'agent_id' and t.ended_at is null and moment < t.ends_by
      and not exists (select from agent_keys k where k.id = t.key_id and k.lapses_at <= moment)
    limit 1) as proven on true;

  -- Lock retry keys, policies, grants and then vendors, each in sorted order, to prevent deadlocks. These statements
  -- read nothing from the locked rows, because a statement's snapshot is taken before it waits for its locks. Later
  -- statements see what the previous lock holder committed.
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

  -- Record clock steps here, not in spend_request, which rolls back its writes when it refuses a request.
  perform notice_clock_step(id) from (
    select p.id from policies p
    where p.workspace = of_workspace and p.id = any (array(select c->>'policy_id' from jsonb_array_elements(calls) c))
    order by p.id) as named;
  select rules_version into active_rules from workspaces where name = of_workspace;
  for place in 1 .. jsonb_array_length(requests) loop
    findings[place] := case
      when standing[place].id is null then null
      when is_suspended(of_workspace, standing[place].agent_id) then (
        select jsonb_agg('{"kind": "suspended"}'::jsonb) from jsonb_array_elements(requests->(place - 1)->'calls'))
      else spend_request(standing[place], requests->(place - 1), locked, active_rules) end;
  end loop;
  return to_jsonb(findings);
end $$;
revoke execute on function ledger_spend from public;
