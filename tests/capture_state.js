// Returns what a page or a saved lesson shows. Long arrays are reduced to a checksum.
() => {
  const listElements = (root) =>
    [...root.querySelectorAll("*")].flatMap((element) => [
      element,
      ...(element.shadowRoot ? listElements(element.shadowRoot) : []),
    ])
  const visible = listElements(document).filter((element) => element.checkVisibility())
  const select = (selector) => visible.filter((element) => element.matches(selector))
  const getOpacity = (element) =>
    element
      ? getComputedStyle(element).opacity *
        getOpacity(element.parentElement ?? element.getRootNode().host)
      : 1
  const flatten = (value) =>
    typeof value == "object" && value?.length >= 0 ? Array.from(value).flatMap(flatten) : [value]
  const computeChecksum = (column) =>
    flatten(column).reduce(
      (sum, value) =>
        [...String(value)].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) | 0, sum),
      0,
    )

  const describeLayer = ({name, glyph, data_source: {data}}) => ({
    name,
    colour: glyph.line_color?.value ?? null,
    // A saved lesson rounds a map's `values`, and its `image` stands for them.
    columns: Object.entries(data)
      .filter(([key]) => key != "values")
      .map(([key, column]) => [
        key,
        key == "image"
          ? column[0].reduce((sum, pixel) => (sum * 31 + pixel) | 0, 0)
          : computeChecksum(column),
      ]),
  })
  const describePlot = ({title, x_range, y_range, renderers}) => ({
    title: title?.text ?? "",
    limits: [x_range.start, x_range.end, y_range.start, y_range.end].map(String),
    layers: renderers.filter((renderer) => renderer.visible).map(describeLayer),
  })
  const describeFigure = (host) => {
    const root = Bokeh.documents
      .flatMap((doc) => doc.roots())
      .find(({name}) => name == host.dataset.figure)
    const plots = [...(root?.references() ?? [])].filter(
      (model) => model instanceof Bokeh.Models.Plot,
    )
    return {
      opacity: getOpacity(host),
      table: host.querySelector("table")?.innerText ?? "",
      plots: plots.map(describePlot),
    }
  }

  const text = select(
    "[data-text], .question, .note, .problem, .alarm, .status, [role=tab][aria-selected=true]",
  )
  return {
    figures: Object.fromEntries(
      select("[data-figure]").map((host) => [host.dataset.figure, describeFigure(host)]),
    ),
    text: text.map((element) => [element.textContent, getOpacity(element)]),
    controls: select("[class*=setting-]:not(.setting-hide)").map((control) => [
      control.className.match(/setting-\w+/)[0],
      ...listElements(control.shadowRoot)
        .filter((input) => input.matches("input"))
        .map((input) => (input.type == "checkbox" ? input.checked : input.value)),
    ]),
  }
}
