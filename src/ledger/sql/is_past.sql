-- Whether a day has passed since a time was noticed to be in the future, where it still is. That time was then wrong.
-- Had the clock been the one that was wrong, its correction would have put the time in the past.
create or replace function is_past(stamp timestamptz, noticed_at timestamptz, moment timestamptz) returns boolean
language sql stable as $$
  select moment >= noticed_at + interval '24 hours' and moment < stamp
$$;
revoke execute on function is_past from public;
