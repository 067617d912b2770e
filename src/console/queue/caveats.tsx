import type { ReactNode } from 'react';
import { Notice } from '../components/page.js';
import type { Approval } from './words.js';

/** What a yes would mean that the values alone do not say. */
export function Caveats({ approval }: { approval: Approval }): ReactNode {
  const { bound, undeclared, skill_id, requires, amount_field, money } = approval;
  const values = new Map([...undeclared, ...bound]);
  return (
    <>
      {amount_field && !money && (
        <Notice tone="warning" title="Its amount cannot be read">
          This operation moves money, but {amount_field} is missing, is not written as its gate expects, or is in
          another currency. Some APIs take a missing amount to mean all of it.
        </Notice>
      )}
      {values.has('batch:copy') && (
        <Notice tone="warning" title="The request does this more than once">
          This is copy {values.get('batch:copy')} of one operation in a batch. A yes here lets it happen once more.
        </Notice>
      )}
      {values.has('batch:size') && (
        <Notice>One yes lets out all {values.get('batch:size')} items of this batch.</Notice>
      )}
      {requires === 'unlisted' && <Notice>The skill {skill_id} has no gate that says what this does.</Notice>}
      {values.has('body:sha256') && (
        <Notice tone="warning" title="Its body was not checked">
          You see how its {values.get('body:bytes')} bytes begin, with anything that looks like a secret hidden. A yes
          lets out exactly those bytes.
        </Notice>
      )}
      {skill_id === null && <Notice>A yes opens this whole host to the agent, for its turn or for a day.</Notice>}
    </>
  );
}
