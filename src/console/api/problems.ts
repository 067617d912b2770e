/** Puts the API's validation errors into words. */

export interface Problem {
  field: string;
  message: string;
}

/** For where no label names the field: `rules[0].window_days` becomes "Rules 1, window days". */
export function problemInWords({ field, message }: Problem): string {
  const words = field
    .replaceAll(/\[(\d+)\]|\["(.*?)"\]|\./g, (_, index?: string, key?: string) =>
      index ? ` ${Number(index) + 1}` : `, ${key ?? ''}`,
    )
    .replaceAll(/_id(s?)\b/g, '$1')
    .replaceAll('_', ' ');
  const text = words ? `${words}: ${message}` : message;
  return text.charAt(0).toUpperCase() + text.slice(1);
}
