-- Returns the commitment that a call names, if it is current and has not expired.
create or replace function commitment_for(turn turns, call jsonb, moment timestamptz) returns setof commitments
language sql stable as $$
  select * from commitments c
  where (c.workspace, c.hash) = (turn.workspace, call->>'commitment')
    and (select c.hash = any (t.commitments) from manifest_tails t where t.id = (
      select m.tail from current_manifests m where (m.workspace, m.agent_id) = (turn.workspace, turn.agent_id)))
    and (c.gate_key, c.policy_id) = (call->>'gate_key', call->>'policy_id') and moment < c.expires_at
$$;
revoke execute on function commitment_for from public;
