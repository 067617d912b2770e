-- Returns whether a timestamp is still in the future 24 hours after that was first noticed. If so, the timestamp was
-- wrong. If the clock had been wrong instead, correcting it would have put the timestamp in the past.
create or replace function is_past(stamp timestamptz, noticed_at timestamptz, moment timestamptz) returns boolean
language sql stable as $$
  select moment >= noticed_at + interval '24 hours' and moment < stamp
$$;
revoke execute on function is_past from public;
