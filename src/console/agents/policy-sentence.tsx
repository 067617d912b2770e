/** A link to a policy, with its one-sentence summary as the text. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { at } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { Untrusted } from '../components/untrusted.js';

export function PolicySentence({ id }: { id: string }): ReactNode {
  const { data } = useGet<{ summary: string }>(at`/v1/approval-policies/${id}`);
  return (
    <Link to={`/policies/${id}`}>
      <Untrusted text={data?.summary ?? id} />
    </Link>
  );
}
