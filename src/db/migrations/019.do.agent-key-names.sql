-- What a key is for, in its maker's words, and when a proxy last asked about it.
alter table agent_keys add name text, add last_used_at timestamptz;

-- A key's turn starts only when the key is used.
update agent_keys k set last_used_at = t.opened_at
from (select key_id, max(opened_at) as opened_at from turns group by key_id) t where t.key_id = k.id;
