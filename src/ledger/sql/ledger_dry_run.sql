-- Runs ledger_spend for one request, rolls back everything that it wrote, and returns the request's findings. `wanted`
-- names a turn by its `id`. Without an id, a temporary turn is created, with `key_id` if that is set.
create or replace function ledger_dry_run(wanted jsonb, request jsonb) returns jsonb language plpgsql as $$
declare
  turn turns;
  findings jsonb;
begin
  begin
    if wanted->>'id' is null then
      update turns set ended_at = clock() where key_id = wanted->>'key_id' and ended_at is null;
      insert into turns (id, workspace, agent_id, key_id, root, proof, token_seconds, ends_by, requested_by)
      select request->>'id', workspace, agent_id, wanted->>'key_id', case when wanted->>'key_id' is null then root end,
        '', 0, clock() + interval '1 hour', coalesce((select requested_by from agent_keys where id = wanted->>'key_id'), '{}')
      from current_manifests where (workspace, agent_id) = (wanted->>'workspace', wanted->>'agent_id')
      returning * into turn;
    else
      select * into turn from turns where id = wanted->>'id';
    end if;
    findings := ledger_spend(wanted->>'workspace', jsonb_build_array(
      request || jsonb_build_object('turn', turn.id, 'proof', turn.proof, 'agent_id', wanted->>'agent_id')))->0;
    raise sqlstate 'CS002';
  exception when sqlstate 'CS002' then
    return findings; -- A variable keeps its value when its block is rolled back.
  end;
end $$;
revoke execute on function ledger_dry_run from public;
