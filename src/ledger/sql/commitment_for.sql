-- Returns the commitment that a call names, if it is current and has not expired.
create or replace function commitment_for(turn turns, call jsonb, moment timestamptz) returns setof commitments
language sql stable as $$
  select * from commitments c
  where (c.workspace, c.agent_id, c.hash) = (turn.workspace, turn.agent_id, call->>'commitment')
    and (c.gate_key, c.policy_id) = (call->>'gate_key', call->>'policy_id') and moment < c.expires_at
$$;
revoke execute on function commitment_for from public;
