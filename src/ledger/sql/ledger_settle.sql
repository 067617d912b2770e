-- Records the outcomes of requests. Only the first outcome reported for a request counts. If the request was not sent,
-- its grant becomes usable again and its vendor payments are deleted, unless a retry has already used its approval.
create or replace function ledger_settle(endings jsonb) returns void
language plpgsql set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '8s' as $$
declare
  unsent text[];
begin
  -- This commit can be asynchronous. No request waits for it, and if a crash loses it the outcome is left as unknown,
  -- which is accurate.
  if current_setting('countersign.flush_every_commit', true) is distinct from 'on' then
    perform set_config('synchronous_commit', 'off', true);
  end if;
  if endings @? '$[*] ? (@.outcome == "not_sent")' then
    perform lock_retries(array(
      select r.retry_key from jsonb_to_recordset(endings) as e (id text, outcome text),
        lateral (select retry_key from records where request_id = e.id offset 0) r
      where e.outcome = 'not_sent' and r.retry_key is not null));
  end if;

  with written as (
    insert into outcomes (request_id, outcome, upstream_status, upstream_body)
    select e.id, e.outcome, e.status, e.body
    from jsonb_to_recordset(endings) as e (id text, turn text, proof text, outcome text, status integer, body text)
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
revoke execute on function ledger_settle from public;
