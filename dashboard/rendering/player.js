// Applies views to the elements with `data-figure` and `data-text`, on a page or in a saved lesson.
const OFFSCREEN_DELAY_MS = 120 // figures out of view wait for a pause in a drag
const DIMMING_DELAY_MS = 300

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds))

// A hidden tab gets no animation frames.
const waitForPaint = () =>
  Promise.race([new Promise(requestAnimationFrame).then(() => sleep(0)), sleep(250)])

class Player {
  // loadAsset(id) gives a Uint8Array or a promise of one. onInput(key, gesture, points) gets input.
  constructor(root, loadAsset, onInput) {
    this.textElements = [...root.querySelectorAll("[data-text]")]
    this.loadAsset = loadAsset
    this.figures = [...root.querySelectorAll("[data-figure]")].map(
      (host) => new LiveFigure(host, onInput),
    )
    this.request = null
    this.playback = Promise.resolve()
  }

  // Figures and text that `view` lacks keep their content and are dimmed, as are `outdated` ones.
  // Views are applied in order, and one that is superseded is skipped.
  show(view, outdated = []) {
    const request = (this.request = {view, outdated})
    setBusy(this, true)
    this.updateDimming()
    this.playback = this.playback
      .then(() => this.play(request))
      .catch(reportError)
      .then(() => request == this.request && setBusy(this, false))
    return this.playback
  }

  // `ink` is {default, replacement}. A canvas keeps its colours, so each figure is built again.
  setInk(ink) {
    for (const figure of this.figures) figure.ink = ink
    if (this.request) this.show(this.request.view, this.request.outdated)
  }

  async play(request) {
    const isSuperseded = () => request != this.request
    const getFrameId = (figure) => request.view.figures[figure.key] ?? figure.frame?.id
    const changed = this.figures.filter((figure) => figure.needsUpdate(getFrameId(figure)))
    const visible = changed.filter((figure) => figure.isInViewport)
    const applyFrames = async (figures) => {
      const load = (figure) => figure.loadFrame(getFrameId(figure), this.loadAsset)
      const frames = await Promise.all(figures.map(load))
      await Promise.all(figures.map((figure, index) => figure.applyFrame(frames[index])))
      this.updateDimming()
    }

    if (isSuperseded()) return
    await applyFrames(visible)
    for (const element of this.textElements) {
      const text = request.view.text[element.dataset.text] ?? element.textContent
      if (text != element.textContent) element.textContent = text
    }
    if (visible.length) await waitForPaint()
    if (visible.length == changed.length) return
    for (let waited = 0; waited < OFFSCREEN_DELAY_MS && !isSuperseded(); waited += 10)
      await sleep(10)
    if (isSuperseded()) return
    await applyFrames(changed.filter((figure) => !visible.includes(figure)))
    await waitForPaint()
  }

  // Dimming waits a moment, so that a quick update does not flicker. A CSS transition with a delay
  // would make a compositing layer of each figure at every move.
  updateDimming(isDue = false) {
    const {view, outdated} = this.request
    const isFigureCurrent = ({key, frame}) =>
      frame && frame.id == view.figures[key] && !outdated.includes(key)
    const states = [
      ...this.figures.map((figure) => [figure.host, isFigureCurrent(figure)]),
      ...this.textElements.map((element) => [element, element.dataset.text in view.text]),
    ]
    for (const [element, isCurrent] of states)
      if (isCurrent || isDue) element.classList.toggle("outdated", !isCurrent)
    const needsDimming = states.some(
      ([element, isCurrent]) => !isCurrent && !element.matches(".outdated"),
    )
    if (needsDimming) {
      this.dimmingTimer ??= setTimeout(() => this.updateDimming(true), DIMMING_DELAY_MS)
    } else {
      clearTimeout(this.dimmingTimer)
      this.dimmingTimer = null
    }
    setBusy(this.textElements, needsDimming)
  }
}
