-- Locks retry keys until the transaction ends, always in one order.
create or replace function lock_retries(retry_keys text[]) returns void language sql as $$
  select pg_advisory_xact_lock(lock) from (
    select distinct hashtextextended(key, 0) as lock from unnest(retry_keys) key order by 1) as in_order
$$;
revoke execute on function lock_retries from public;
