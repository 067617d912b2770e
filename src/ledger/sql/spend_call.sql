-- Looks for a grant or a policy that approves one call, and if there is one, writes the record. Returns the finding.
create or replace function spend_call(turn turns, request jsonb, call jsonb, locked text[]) returns jsonb language plpgsql as $$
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
    -- A retry can reuse the first attempt's approval only if the approver saw every flag that the retry has.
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
  return jsonb_build_object('kind', case when answer.id is null then 'policy' else 'person' end,
    'approval_id', answer.id, 'policy_id', commitment.policy_id, 'is_retry', original.id is not null);
end $$;
revoke execute on function spend_call from public;
