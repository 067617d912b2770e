-- An index of the values in past requests. It tells an approver whether a payee has been paid before, and whether a like
-- request is waiting, or was just sent or answered. It holds only hashes, and everything in it can be rebuilt from the other tables.
create table past_values (
  key bytea not null,
  at timestamptz not null,
  amount numeric,
  -- A record's id, or an approval's.
  source_id text not null
);

-- A request's fields. PostgreSQL rejects some \u escapes, so each is rewritten in a way that keeps different strings
-- different.
create function past_fields(bound text) returns table (name text, value json) language sql immutable as $$
  select * from json_each(replace(replace(bound, '%', '%25'), '\u', '\/%u')::json)
$$;

-- The key of a request as a whole. `scope` says what became of it, and names its workspace, host and act.
create function request_key(scope text, method text, path text, bound text) returns setof bytea language sql stable as $$
  select substr(sha256(convert_to(
    json_build_array(scope, method, path, json_object_agg(name, value order by name))::text, 'utf8')), 1, 16)
  from past_fields(bound)
$$;

-- A key for each value that is short enough to name someone. A list has one for each of its first 50 items. An e-mail
-- address has the same key in either case of its ASCII letters.
create function value_keys(scope text, bound text) returns setof bytea language sql stable as $$
  select substr(sha256(convert_to(json_build_array(scope, name,
    case when item::text like '"%@%' then lower(item::text collate "C") else item::text end)::text, 'utf8')), 1, 16)
  from past_fields(bound), lateral (
    select item from json_array_elements(case json_typeof(value) when 'array' then value else json_build_array(value) end) as item
    limit 50) as items
  where length(item::text) <= 400
  limit 500
$$;

create function past_keys(scope text, method text, path text, bound text) returns setof bytea language sql stable as $$
  select * from request_key(scope, method, path, bound) union select * from value_keys(scope, bound)
$$;

create function index_record() returns trigger language plpgsql as $$
begin
  insert into past_values select key, new.at, new.amount, new.id
  from past_keys(concat_ws(' ', 'recorded', new.workspace, new.host, new.requires), new.method, new.path, new.bound) as key;
  return null;
end $$;

create function index_approval() returns trigger language plpgsql as $$
begin
  insert into past_values select key, coalesce(new.answered_at, new.created_at), new.amount, new.id
  from past_keys(concat_ws(' ', new.status, new.workspace, new.host, new.requires), new.method, new.path, new.bound) as key;
  return null;
end $$;

revoke execute on function past_fields, request_key, value_keys, past_keys, index_record, index_approval from public;

create trigger index_record after insert on records
  for each row when (new.retry_of is null) execute function index_record();
create trigger index_question after insert on approvals
  for each row when (new.status = 'open') execute function index_approval();
create trigger index_answer after update of answered_at on approvals
  for each row when (old.answered_at is null and new.answered_at is not null) execute function index_approval();

insert into past_values select key, at, amount, id
from records, past_keys(concat_ws(' ', 'recorded', workspace, host, requires), method, path, bound) as key
where retry_of is null;

insert into past_values select key, coalesce(answered_at, created_at), amount, id
from approvals, past_keys(concat_ws(' ', status, workspace, host, requires), method, path, bound) as key
where coalesce(answered_at, created_at) > clock() - interval '24 hours';

create index on past_values (key, at);

-- Each approval shows how its newest request ended, and one for a whole host can have very many.
drop index records_approval_id_idx;
create index on records (approval_id, seq) where approval_id is not null;
