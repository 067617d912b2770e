-- Returns the answered approvals that apply to a call now: a grant that never expires, a decline that is still in
-- force, and every grant that this turn could use for the call.
create or replace function answers_for(turn turns, call jsonb, moment timestamptz) returns setof approvals language sql stable as $$
  select * from approvals a
  where a.workspace = turn.workspace and a.agent_id = turn.agent_id and a.call_key = call->>'key'
    and a.stands_until = 'infinity' and not is_barred(a.barred, turn.requested_by)
  union all
  select * from approvals a
  where a.workspace = turn.workspace and a.agent_id = turn.agent_id
    -- No other answer lasts longer than this, so the index scan can stop here.
    and a.answered_at > moment - interval '25 hours' and isfinite(a.stands_until) and not is_barred(a.barred, turn.requested_by)
    and (a.call_key = call->>'key' or (a.extent = 'unit' and a.unit_key = call->>'unit_key'))
    and case when a.holder_id is null then moment < a.stands_until
             else a.holder_id in (turn.id, turn.key_id) and moment < a.held_until end
    and (a.status = 'declined'
      or a.extent = 'host'
      or (a.call_key = call->>'key' and a.spent_by is null and to_jsonb(a.flags) @> (call->'flags'))
      or (a.extent = 'unit' and a.unit_key = call->>'unit_key' and unit_covers(a, call)))
    and (a.extent is distinct from 'unit' or uses_left(a.id) > 0)
$$;
revoke execute on function answers_for from public;
