/** A form that shows the API's validation errors beside their fields, and protects what is typed in it. */
import { createContext, type ReactNode, useContext, useEffect, useId, useRef, useState } from 'react';
import type { ApiError } from '../api/client.js';
import { type Problem, problemInWords } from '../api/problems.js';
import { Ask, type Wording } from './confirm.js';
import { useUnsavedWork } from './unsaved.js';

const FormContext = createContext({ id: '', problems: [] as Problem[] });

/** A problem with `conditions[0].value` also counts as a problem with `conditions[0]`. */
function isAbout({ field }: Problem, name: string): boolean {
  return field === name || field.startsWith(`${name}.`) || field.startsWith(`${name}[`);
}

/** Returns a field's element id and its error. `name` is the API's name for the field. */
export function useField(name: string): { id: string; error: string | undefined } {
  const { id, problems } = useContext(FormContext);
  return { id: `${id}${name}`, error: problems.find((problem) => isAbout(problem, name))?.message };
}

interface FormProps {
  action: { error: ApiError | null; isPending: boolean; isSuccess: boolean };
  /** Leave it out if each of the form's buttons makes its own write. */
  onSubmit?: (form: FormData) => void;
  /** Returns the question to ask first, if submitting these values cannot be undone. */
  confirm?: (form: FormData) => Wording | false;
  /** Leaving the form loses nothing, or its owner calls `useUnsavedWork` itself. */
  savesNothing?: boolean;
  /** Called at each change to a control, so that a result which was worked out from the old values can go. */
  onEdit?: () => void;
  className?: string;
  children: ReactNode;
}

function contentsOf(form: HTMLFormElement | null): string {
  const controls = form?.querySelectorAll<HTMLInputElement>('input, select, textarea') ?? [];
  return JSON.stringify([...controls].map(({ value, checked }) => [value, checked]));
}

/** Lists errors at the top with links to their fields, and keeps what the user typed. */
export function Form({
  action,
  onSubmit,
  confirm,
  savesNothing,
  onEdit,
  className = 'stack',
  children,
}: FormProps): ReactNode {
  const { isPending, isSuccess } = action;
  const error = action.error?.isConflict ? null : action.error;
  const id = useId();
  const form = useRef<HTMLFormElement>(null);
  const summary = useRef<HTMLDivElement>(null);
  useEffect(() => summary.current?.focus(), [error]);

  // The contents are read when the user first acts on them, because some controls fill in after the form appears.
  const saved = useRef<string>(undefined);
  const remember = (): void => void (saved.current ??= contentsOf(form.current));
  // What is typed while a write is under way is not part of that write.
  const isTypedSinceSent = useRef(false);
  useEffect(() => {
    if (isPending) isTypedSinceSent.current = false;
    if (isSuccess) saved.current = isTypedSinceSent.current ? '' : undefined;
  }, [isPending, isSuccess]);
  const [asked, setAsked] = useState<{ wording: Wording; values: FormData }>();
  useUnsavedWork(() => !savesNothing && saved.current !== undefined && saved.current !== contentsOf(form.current));

  const problems = error && (error.fields.length > 0 ? error.fields : [{ field: '', message: error.message }]);
  const entryFor = (problem: Problem): ReactNode => {
    const fields = [...(form.current?.querySelectorAll<HTMLElement>('[data-field]') ?? [])];
    const about = fields.filter(({ dataset }) => isAbout(problem, dataset.field ?? ''));
    const field = about.at(-1);
    if (!field) return problemInWords(problem);
    // The group's name tells apart fields that have the same label, as in "Condition 2, Value".
    const labels = about
      .filter((each) => each.contains(field))
      .map((each) => each.querySelector('label, legend')?.textContent);
    const focus = (event: { preventDefault(): void }): void => {
      event.preventDefault();
      field.querySelector<HTMLElement>('input, select, textarea')?.focus();
    };
    return (
      <a href={`#${id}${field.dataset.field}`} onClick={focus}>
        {labels.join(', ')}: {problem.message}
      </a>
    );
  };

  return (
    <form
      ref={form}
      className={className}
      noValidate
      aria-busy={isPending}
      onFocusCapture={remember}
      onPointerDownCapture={remember}
      onKeyDownCapture={remember}
      onInput={() => {
        // Autofill changes a control without any of those events.
        saved.current ??= '';
        isTypedSinceSent.current = true;
      }}
      onChange={onEdit}
      onSubmit={(event) => {
        event.preventDefault();
        const values = new FormData(event.currentTarget);
        const wording = !isPending && confirm?.(values);
        if (wording) setAsked({ wording, values });
        else onSubmit?.(values);
      }}
    >
      {problems && (
        <div ref={summary} className="notice bad summary" role="alert" tabIndex={-1}>
          <strong>There is a problem</strong>
          <ul>
            {problems.map((problem, index) => (
              <li key={index}>{entryFor(problem)}</li>
            ))}
          </ul>
        </div>
      )}
      <FormContext value={{ id, problems: problems ?? [] }}>{children}</FormContext>
      {asked && (
        <Ask
          {...asked.wording}
          onClose={() => setAsked(undefined)}
          onConfirm={() => {
            setAsked(undefined);
            onSubmit?.(asked.values);
          }}
        />
      )}
    </form>
  );
}

export function textIn(form: FormData, name: string): string {
  return (form.get(name) as string | null) ?? '';
}
