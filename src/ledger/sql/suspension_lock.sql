-- Returns the key of a workspace's advisory lock on suspensions. Whatever spends or raises an approval shares the lock,
-- and suspending takes it alone. So each of them either commits before a suspension does, or sees it.
create or replace function suspension_lock(of_workspace text) returns bigint language sql immutable as $$
  select hashtextextended('suspensions of ' || of_workspace, 0)
$$;
revoke execute on function suspension_lock from public;
