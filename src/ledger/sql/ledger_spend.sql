-- The one transaction between gated requests and their sends. Those that arrive together share it, and are decided one
-- after another. Gives each request's findings, or null for one whose turn does not stand.
-- Each plan is made once, and must hold from an empty table to a full one. Compiling one would cost more than it saves.
-- Control gives up after ten seconds. A call that waited on would keep its connection, and later spend for nobody.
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
      and t.agent_id = request->>'agent_id' and t.ended_at is null and moment < t.ends_by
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

  -- Here, because a request that is refused has its own writes undone.
  perform notice_clock_step(id) from (
    select p.id from policies p
    where p.workspace = of_workspace and p.id = any (array(select c->>'policy_id' from jsonb_array_elements(calls) c))
    order by p.id) as named;
  select rules_version into active_rules from workspaces where name = of_workspace;
  for place in 1 .. jsonb_array_length(requests) loop
    findings[place] := case when standing[place].id is not null
      then spend_request(standing[place], requests->(place - 1), locked, active_rules) end;
  end loop;
  return to_jsonb(findings);
end $$;
revoke execute on function ledger_spend from public;
