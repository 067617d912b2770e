/** Warns an approver about effects of approving that the request's values do not show. */
import type { ReactNode } from 'react';
import { Notice } from '../components/page.js';
import type { Approval } from './words.js';

/** The marker that src/engine/request/text.ts puts in a truncated value. */
const CUT = /\[cut: \d+ more characters\]/;
/** The marker that src/engine/request/formats/multipart.ts uses for a binary part. */
const NOT_TEXT = /\[not text: \d+ bytes\]/;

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
      {values.has('body:text') && !values.has('body:binary') && (
        <Notice tone="warning" title="Its body could not be read as fields">
          You see its {values.get('body:bytes')} bytes as text. A yes lets out exactly those bytes.
        </Notice>
      )}
      {values.has('body:binary') && (
        <Notice tone="warning" title="Its body is not shown whole">
          Its {values.get('body:bytes')} bytes are not plain text, and you see only what is readable in them. A yes lets
          out exactly those bytes, whatever they say.
        </Notice>
      )}
      {[...values.values()].some((json) => NOT_TEXT.test(json)) && (
        <Notice tone="warning" title="A part of its body is not shown">
          That part is not plain text. A yes lets it out, whatever it says.
        </Notice>
      )}
      {[...values.values()].some((json) => CUT.test(json)) && (
        <Notice tone="warning" title="A long value is cut">
          A mark in it says how much is not shown. A yes lets out the whole value.
        </Notice>
      )}
      {skill_id === null && (
        <Notice>
          {requires === 'write'
            ? 'A yes lets the agent write anything to this host, until someone withdraws it on the agent’s page.'
            : 'A yes opens this whole host to the agent, for its turn or for a day.'}
        </Notice>
      )}
    </>
  );
}
