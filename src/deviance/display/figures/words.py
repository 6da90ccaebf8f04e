"""Every word in the figures: the English, which is also its key, and the Korean."""

from collections.abc import Callable
from typing import Any

from deviance.runtime.errors import check_choice

Say = Callable[..., str]  # English text, and the values for its braces, to text in the chosen language


def translator(language: str) -> Say:
    check_choice("language", language, ("en", "ko"))

    def say(english: str, *values: Any) -> str:
        return (KOREAN[english] if language == "ko" else english).format(*values)

    return say


KOREAN = {
    # Shared
    "Nothing to draw": "그릴 값이 없습니다",
    "The points are a sample of the rows, with the outlying ones added.": (
        "점은 일부 행의 표본에 외딴 행을 더한 것입니다."
    ),
    "Showing the top {:,} of {:,}.": "{1:,}개 중 상위 {0:,}개만 표시했습니다.",
    "Row": "행",
    "Predicted probability": "예측 확률",
    "Predicted value": "예측값",
    "On the training rows.": "훈련 데이터 기준입니다.",
    "On out-of-bag rows.": "OOB 데이터 기준입니다.",
    # Diagnostics
    "Diagnostics: {}": "모형 진단: {}",
    "Fitted value": "적합값",
    "Linear predictor": "선형 예측값",
    "Residual": "잔차",
    "Pearson residual": "피어슨 잔차",
    "Standardised residual": "표준화 잔차",
    "Standardised Pearson residual": "표준화 피어슨 잔차",
    "√|Standardised residual|": "√|표준화 잔차|",
    "Residuals against fitted": "잔차 대 적합값",
    "Normal quantile": "정규 분위수",
    "Normal Q-Q": "정규 Q-Q",
    "Scale-location": "척도-위치",
    "Cook's distance": "쿡의 거리",
    "Leverage": "지렛값",
    "Residuals against leverage": "잔차 대 지렛값",
    "Binned residuals": "구간별 잔차",
    "Observed less predicted": "관측 비율 - 예측 확률",
    "Rows without a finite value are left out, as under separation, a leverage of 1 or an exact fit.": (
        "분리, 지렛값 1, 완전 적합 등으로 값이 유한하지 않은 행은 제외했습니다."
    ),
    "Beyond the dashed curve Cook's distance exceeds 0.5, and beyond the solid one 1.": (
        "쿡의 거리는 파선 바깥에서 0.5, 실선 바깥에서 1을 넘습니다."
    ),
    "If the model is right, about 95% of the groups fall in the grey band.": (
        "모형이 옳다면 구간의 약 95%가 회색 띠 안에 들어갑니다."
    ),
    # Estimates and effects
    "Coefficient": "계수",
    "Odds ratio": "오즈비",
    "Ratio": "비",
    "{} (log scale)": "{} (로그 척도)",
    "{:g}% profile-likelihood intervals.": "{:g}% 프로파일 가능도 구간입니다.",
    "{:g}% Wald intervals.": "{:g}% 왈드 구간입니다.",
    "The standard errors are robust.": "강건 표준오차를 사용했습니다.",
    "They ignore that the terms were selected.": "변수 선택 과정은 구간에 반영되지 않았습니다.",
    "The {:,} of {:,} coefficients with the strongest evidence.": "계수 {1:,}개 중 근거가 가장 강한 {0:,}개입니다.",
    "Aliased coefficients are left out.": "완전 공선성으로 추정할 수 없는 계수는 제외했습니다.",
    "Under separation, some estimates are not finite.": "분리 때문에 일부 추정값이 유한하지 않습니다.",
    "Each class is set against {}.": "기준 범주: {}.",
    "An arrow marks a value beyond the scale.": "화살표는 축 범위를 벗어난 값입니다.",
    "Those that are not 0, in the columns' own units.": "0이 아닌 계수를 변수의 원래 단위로 표시했습니다.",
    "Importance": "중요도",
    "Fall in impurity, with surrogates": "불순도 감소량 (대리 분할 포함)",
    "Rise in error when shuffled": "값을 섞었을 때의 오차 증가량",
    "Effects": "변수별 효과",
    "{}: the {} lowest and highest of {:,} levels.": "{0}: 수준 {2:,}개 중 양 끝의 {1}개입니다.",
    "The {:,} of {:,} lines that move most.": "선 {1:,}개 중 변화가 가장 큰 {0:,}개입니다.",
    "The {:,} most important of {:,} columns.": "변수 {1:,}개 중 가장 중요한 {0:,}개입니다.",
    "At {}.": "조건: {}.",
    "Partial dependence: predictions averaged over the training rows.": (
        "부분 의존성: 훈련 데이터에 대한 예측의 평균입니다."
    ),
    "Other columns are at their mean or commonest level.": "다른 변수는 평균 또는 최빈 수준에 고정했습니다.",
    "The model has interactions, so effects differ at other values.": (
        "교호작용이 있어 다른 값에서는 효과가 달라집니다."
    ),
    "With {:g}% confidence intervals.": "{:g}% 신뢰구간을 함께 표시했습니다.",
}
