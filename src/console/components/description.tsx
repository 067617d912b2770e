/** Displays the prose of a skill or a gate, which its author wrote in Markdown. */
import Markdown from 'markdown-to-jsx/react';
import type { ReactNode } from 'react';

const Words = ({ children }: { children?: ReactNode }): ReactNode => children;
const Heading = ({ children }: { children?: ReactNode }): ReactNode => (
  <p>
    <strong>{children}</strong>
  </p>
);

// An imported skill's prose comes from the API's vendor, so it gets no link to follow and loads nothing.
const OPTIONS = {
  disableParsingRawHTML: true,
  disableAutoLink: true,
  forceBlock: true,
  overrides: {
    a: Words,
    img: ({ alt }: { alt?: string }): ReactNode => alt,
    input: (): ReactNode => null,
    ...Object.fromEntries(['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((tag) => [tag, Heading])),
  },
};

/** Never pass text from an agent: that goes through `Untrusted`. */
export function Description({ markdown }: { markdown: string }): ReactNode {
  return (
    <div className="description">
      <Markdown options={OPTIONS}>{markdown}</Markdown>
    </div>
  );
}
