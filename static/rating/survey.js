// This module collects the answers to the questions before and after the task.

import { choiceAmong } from "./page.js";

/** Resolve to a text for each question, once all are valid. Choices are given as their positions. */
export async function answersOn(screen) {
  const form = screen.querySelector("form");
  const questions = [...form.querySelectorAll(".field")];
  const ticked = (question) => [...question.querySelectorAll("input:checked")];
  form.onsubmit = (event) => event.preventDefault();
  // A browser can require one tick box, but not one of several.
  form.onchange = () => {
    for (const question of form.querySelectorAll("[data-needs-a-tick]")) {
      for (const box of question.querySelectorAll("input")) box.required = !ticked(question).length;
    }
  };
  form.onchange();
  do {
    await choiceAmong(form.querySelectorAll("button"));
    for (const box of form.querySelectorAll("textarea")) box.value = box.value.trim();
  } while (!form.reportValidity());
  return questions.map((question) =>
    question.matches("fieldset")
      ? ticked(question)
          .map((box) => box.value)
          .join(" ")
      : question.querySelector("input, textarea").value,
  );
}
