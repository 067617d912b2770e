-- Counts a call against a commitment's caps. Returns the new record's timestamp and totals, and a reason if the call
-- would exceed a cap. The caller holds the policy's lock. Sorting is off for the same reason as in newest_record.
create or replace function count_call(commitment commitments, turn turns, meters jsonb,
  out reason text, out stamp timestamptz, out new_totals jsonb, out new_turn_count integer)
language plpgsql set enable_sort = off as $$
declare
  -- When one gate reads a whole list as one call, each item in the list counts.
  effects integer := greatest(1, (meters->>'count')::integer);
  added jsonb := jsonb_path_query_array(meters || jsonb_build_object('count', effects), '$.keyvalue()');
  newest records := newest_record(commitment.policy_id);
  before_day jsonb;
  cap jsonb;
  meter text;
  used numeric;
begin
  stamp := clock();
  -- The start of the 24-hour window is found by timestamp, so timestamps may go backwards only at a step that is
  -- recorded in clock_steps.
  if newest.at > stamp and not exists (select from clock_steps where (policy_id, through_seq) = (newest.policy_id, newest.seq)) then
    stamp := newest.at;
  end if;
  before_day := totals_before_day(commitment.policy_id, clock());

  -- These loops use plain expressions, which cost a tenth as much as a query over the same JSON.
  new_totals := coalesce(newest.totals, '{}');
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
    -- `used` is null if the call cannot be counted. `is not true` treats that as over the cap.
    if (used <= (cap->>'max')::numeric) is not true then
      reason := cap->>'reason';
      return;
    end if;
  end loop;
end $$;
revoke execute on function count_call from public;
